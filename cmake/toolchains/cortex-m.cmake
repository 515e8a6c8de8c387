# Bare-metal Cortex-M with Arm's GCC, and the FPU where the core has one. The project brings its own start-up
# code and linker script.
set(ONNX2CPP_CPU cortex-m4 CACHE STRING "The core, as -mcpu spells it")
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES ONNX2CPP_CPU)

set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_SYSTEM_PROCESSOR arm)
set(CMAKE_C_COMPILER arm-none-eabi-gcc)
set(CMAKE_CXX_COMPILER arm-none-eabi-g++)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)

set(_float_abi hard)
if(ONNX2CPP_CPU MATCHES "^cortex-m(0|0plus|1|3|23)$|\\+nofp($|\\+)")
  set(_float_abi soft)
endif()
set(CMAKE_C_FLAGS_INIT "-mcpu=${ONNX2CPP_CPU} -mthumb -mfloat-abi=${_float_abi} -ffunction-sections -fdata-sections")
set(CMAKE_CXX_FLAGS_INIT "${CMAKE_C_FLAGS_INIT} -fno-exceptions -fno-rtti")
set(CMAKE_EXE_LINKER_FLAGS_INIT -Wl,--gc-sections)
