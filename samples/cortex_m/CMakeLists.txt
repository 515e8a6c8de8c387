cmake_minimum_required(VERSION 3.21)
project(digits_cortex_m LANGUAGES C CXX)

find_package(onnx2cpp REQUIRED)

# The toolchain file's -mcpu decides the target.
onnx2cpp_add_model(classifier MODEL model_int8.onnx WEIGHTS_SECTION .weights PROFILE)

# A board has no files, so the image's pixels, which end its file, go into the program.
set(IMAGE ${CMAKE_CURRENT_SOURCE_DIR}/../digits/images/2.pgm CACHE FILEPATH "A 28x28, 8-bit, binary PGM image")
file(READ ${IMAGE} digits HEX)
string(LENGTH ${digits} length)
math(EXPR start "${length} - 2 * 28 * 28")
string(SUBSTRING ${digits} ${start} -1 digits)
string(REGEX REPLACE ".." "0x\\0," pixels ${digits})
file(CONFIGURE OUTPUT image.c CONTENT "const unsigned char pixels[28 * 28] = {${pixels}};\n")

add_executable(digits main.c ${CMAKE_CURRENT_BINARY_DIR}/image.c)
target_link_libraries(digits PRIVATE classifier)

# The rest is for QEMU's boards.
set(board ${CMAKE_CURRENT_SOURCE_DIR}/board)
execute_process(COMMAND ${board}/run --link-flag ${ONNX2CPP_CPU}
  OUTPUT_VARIABLE memory OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
target_sources(digits PRIVATE board/start.c)
target_link_options(digits PRIVATE --specs=rdimon.specs -T${board}/board.ld ${memory})
add_custom_target(run COMMAND ${board}/run ${ONNX2CPP_CPU} digits DEPENDS digits USES_TERMINAL VERBATIM)
