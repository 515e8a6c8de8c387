find_package(ONNX 1.22 REQUIRED CONFIG)
onnx2cpp_component(import USES graph_ir PRIVATE ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)
