onnx2cpp_component(cpp USES kernel_ir target)
