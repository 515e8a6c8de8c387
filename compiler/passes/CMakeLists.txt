onnx2cpp_component(passes USES graph_ir target)
