cmake_minimum_required(VERSION 3.21)
project(custom_operator LANGUAGES CXX)

if(NOT COMMAND onnx2cpp_add_model)
  find_package(onnx2cpp REQUIRED)
endif()

onnx2cpp_add_model(network MODEL model.onnx
  CUSTOM_OPS com.example::Snake=snake
  CUSTOM_NODES head=accelerated_matmul)

add_executable(custom_operator main.cpp)
target_compile_features(custom_operator PRIVATE cxx_std_17)
target_link_libraries(custom_operator PRIVATE network)
