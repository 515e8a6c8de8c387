onnx2cpp_component(kernels USES graph_ir kernel_ir target)
