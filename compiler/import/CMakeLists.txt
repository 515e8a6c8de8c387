onnx2cpp_component(import USES graph_ir)
