find_package(CLI11 2 REQUIRED)
find_package(Threads REQUIRED)

add_executable(onnx2cpp arguments.cpp command_line.cpp commands.cpp main.cpp progress.cpp text.cpp)
onnx2cpp_configure_target(onnx2cpp)
target_link_libraries(onnx2cpp PRIVATE onnx2cpp_library CLI11::CLI11 Threads::Threads)
