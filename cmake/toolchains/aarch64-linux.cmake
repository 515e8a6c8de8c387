# 64-bit Arm Linux with GCC. Programs are static, so that they run on any such system, and under QEMU.
set(ONNX2CPP_CPU "" CACHE STRING "The core, as -mcpu spells it. Empty for any")
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES ONNX2CPP_CPU)

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64)

if(ONNX2CPP_CPU)
  set(CMAKE_C_FLAGS_INIT -mcpu=${ONNX2CPP_CPU})
  set(CMAKE_CXX_FLAGS_INIT -mcpu=${ONNX2CPP_CPU})
endif()
set(CMAKE_EXE_LINKER_FLAGS_INIT -static)
