onnx2cpp_component(target USES base)
