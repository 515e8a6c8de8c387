cmake_minimum_required(VERSION 3.21)
project(digits LANGUAGES CXX)

if(NOT COMMAND onnx2cpp_add_model)
  find_package(onnx2cpp REQUIRED)
endif()

onnx2cpp_add_model(classifier MODEL model.onnx)

add_executable(digits main.cpp)
target_compile_features(digits PRIVATE cxx_std_17)
target_link_libraries(digits PRIVATE classifier)

if(CMAKE_CROSSCOMPILING_EMULATOR)
  add_custom_target(run COMMAND digits ${CMAKE_CURRENT_SOURCE_DIR}/images/2.pgm USES_TERMINAL VERBATIM)
endif()
