find_package(CLI11 2 REQUIRED)
find_package(Threads REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(onnx2cpp ${sources})
onnx2cpp_configure_target(onnx2cpp)
target_link_libraries(onnx2cpp PRIVATE onnx2cpp_library CLI11::CLI11 Threads::Threads)
