onnx2cpp_component(kernel_ir USES base target)
