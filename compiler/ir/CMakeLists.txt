onnx2cpp_component(graph_ir USES base)
