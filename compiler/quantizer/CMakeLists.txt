onnx2cpp_component(quantizer USES import)
