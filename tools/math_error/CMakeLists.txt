add_executable(math_error main.cpp)
onnx2cpp_configure_target(math_error)
target_link_libraries(math_error PRIVATE onnx2cpp_select onnx2cpp_llvm)
# The references and comparisons must be vectorised to keep up.
target_compile_options(math_error PRIVATE -O3 -march=native -fno-math-errno -fno-trapping-math)
