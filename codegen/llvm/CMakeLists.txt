find_package(LLVM REQUIRED CONFIG)

# The shared library links in a sixth of the time that the static ones take.
onnx2cpp_component(llvm USES kernel_ir target PRIVATE LLVM)
target_include_directories(onnx2cpp_llvm SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
