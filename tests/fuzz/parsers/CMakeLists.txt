# libFuzzer targets, which only `./dev fuzz parsers` builds. Clang instruments what reads users' files, and
# everything else is linked as it is.
find_program(ONNX2CPP_FUZZ_CLANG NAMES clang++-22 clang++)
if(NOT ONNX2CPP_FUZZ_CLANG)
  return()
endif()

# CMake has one compiler for a project, so a launcher puts Clang in its place.
set(use_clang sh ${CMAKE_CURRENT_SOURCE_DIR}/use_clang ${ONNX2CPP_FUZZ_CLANG})
set(sanitizers -fsanitize=address,undefined -fno-sanitize=vptr,function -fno-sanitize-recover=all)
function(onnx2cpp_instrument target)
  set_target_properties(${target} PROPERTIES CXX_COMPILER_LAUNCHER "${use_clang}" CXX_LINKER_LAUNCHER "${use_clang}"
    EXPORT_COMPILE_COMMANDS OFF)
  onnx2cpp_configure_target(${target})
  target_compile_options(${target} PRIVATE -w -O1 -gline-tables-only -D_GLIBCXX_ASSERTIONS -fsanitize=fuzzer-no-link ${ARGN})
  target_link_options(${target} PRIVATE -fsanitize=fuzzer ${sanitizers})
endfunction()

add_library(fuzz_entries OBJECT entries.cpp mutate_model.cpp)
onnx2cpp_configure_target(fuzz_entries)
target_link_libraries(fuzz_entries PUBLIC onnx2cpp_library ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)

add_executable(fuzz_parsers)
onnx2cpp_instrument(fuzz_parsers)
target_link_libraries(fuzz_parsers PRIVATE fuzz_entries)

# onnx2cpp_fuzzed(NAME PATTERNS... FLAGS...): these objects take the place of the libraries' own.
function(onnx2cpp_fuzzed name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "PATTERNS;FLAGS")
  list(TRANSFORM arg_PATTERNS PREPEND ${onnx2cpp_SOURCE_DIR}/)
  file(GLOB sources CONFIGURE_DEPENDS ${arg_PATTERNS})
  add_library(fuzzed_${name} OBJECT ${sources})
  onnx2cpp_instrument(fuzzed_${name} ${arg_FLAGS})
  target_link_libraries(fuzzed_${name} PRIVATE fmt::fmt ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)
  target_link_libraries(fuzz_parsers PRIVATE fuzzed_${name})
endfunction()

onnx2cpp_fuzzed(ir PATTERNS compiler/base/*.cpp compiler/ir/*.cpp FLAGS ${sanitizers})
onnx2cpp_fuzzed(import PATTERNS compiler/import/*.cpp compiler/import/ml/*.cpp FLAGS ${sanitizers})
onnx2cpp_fuzzed(operators PATTERNS compiler/import/ops/*.cpp FLAGS ${sanitizers})
onnx2cpp_fuzzed(passes PATTERNS compiler/passes/*.cpp FLAGS ${sanitizers})
onnx2cpp_fuzzed(driver PATTERNS driver/tensor_file.cpp driver/strings.cpp tools/onnx2cpp/arguments.cpp FLAGS ${sanitizers})
# Under AddressSanitizer, protobuf's headers lay out containers otherwise than its library does.
onnx2cpp_fuzzed(proto PATTERNS compiler/import/proto/*.cpp)
