onnx2cpp_component(base)
