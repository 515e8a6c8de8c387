add_executable(backend_parity main.cpp)
onnx2cpp_configure_target(backend_parity)
target_link_libraries(backend_parity PRIVATE onnx2cpp_select onnx2cpp_cpp onnx2cpp_llvm ${CMAKE_DL_LIBS})
target_compile_definitions(backend_parity PRIVATE ONNX2CPP_SOURCE_DIR="${onnx2cpp_SOURCE_DIR}")
