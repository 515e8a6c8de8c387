cmake_minimum_required(VERSION 3.21...3.25)

set(ONNX2CPP_VERSION 0.1.0)
include(cmake/onnx2cpp-config.cmake)

# Most projects that include this one need only onnx2cpp_add_model and a command for it, and have no LLVM.
option(ONNX2CPP_BUILD_IN_PROJECT "As a subproject, build the command and the library with the parent's compiler" OFF)
if(DEFINED PROJECT_NAME AND (CMAKE_CROSSCOMPILING OR NOT ONNX2CPP_BUILD_IN_PROJECT))
  if(NOT ONNX2CPP_EXECUTABLE)
    _onnx2cpp_command_for_checkout("${CMAKE_CURRENT_SOURCE_DIR}" ${ONNX2CPP_VERSION} command)
    set_property(GLOBAL PROPERTY ONNX2CPP_CHECKOUT_COMMAND "${command}")
  endif()
  return()
endif()

cmake_minimum_required(VERSION 3.25)
project(onnx2cpp VERSION ${ONNX2CPP_VERSION} LANGUAGES C CXX)

option(ONNX2CPP_BUILD_TESTS "Build the samples and the tests" ${PROJECT_IS_TOP_LEVEL})

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

find_package(fmt REQUIRED)
include(cmake/component.cmake)

add_subdirectory(compiler/base)
add_subdirectory(compiler/ir)
add_subdirectory(compiler/target)
add_subdirectory(compiler/import)
add_subdirectory(compiler/passes)
add_subdirectory(compiler/quantizer)

add_subdirectory(codegen/ir)
add_subdirectory(codegen/kernels)
add_subdirectory(codegen/select)
add_subdirectory(codegen/cpp)
add_subdirectory(codegen/llvm)
add_subdirectory(tools/backend_parity EXCLUDE_FROM_ALL)
add_subdirectory(tools/math_error EXCLUDE_FROM_ALL)

add_subdirectory(driver)
add_subdirectory(tools/onnx2cpp)

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/install.cmake)
endif()

if(ONNX2CPP_BUILD_TESTS)
  enable_testing()
  add_subdirectory(samples/custom_operator)
  add_subdirectory(samples/digits)
  add_subdirectory(tests)
endif()
