cmake_minimum_required(VERSION 3.21)
project(listen LANGUAGES CXX)

find_package(onnx2cpp REQUIRED)

set(MODEL "" CACHE FILEPATH "silero_vad.onnx, or a model with its inputs and outputs")
if(NOT MODEL)
  message(FATAL_ERROR "Give the model with -DMODEL=FILE. README.md says where to get one.")
endif()

# STATES keeps the model's memory between calls, and takes it out of the signature.
onnx2cpp_add_model(vad MODEL "${MODEL}" SHAPES input=1x576 state=2x1x128 CONSTS sr=16000 STATES stateN=state)

add_executable(listen main.cpp wav.cpp)
target_compile_features(listen PRIVATE cxx_std_17)
target_link_libraries(listen PRIVATE vad)
