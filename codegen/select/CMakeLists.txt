onnx2cpp_component(select USES kernel_ir target)
