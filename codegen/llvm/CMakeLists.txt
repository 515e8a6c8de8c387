onnx2cpp_component(llvm USES kernel_ir target)
