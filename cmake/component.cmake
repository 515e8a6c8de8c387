# Applies the project's warnings and include paths to a target.
function(onnx2cpp_configure_target target)
  target_include_directories(${target} PUBLIC
    $<BUILD_INTERFACE:${onnx2cpp_SOURCE_DIR}> $<BUILD_INTERFACE:${onnx2cpp_SOURCE_DIR}/include>)
  # Constant folding must round as ONNX does, whichever CPU the compiler was built for.
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)
endfunction()

# onnx2cpp_component(NAME [USES component...] [PRIVATE library...])
# Makes the library onnx2cpp_NAME of the sources under the current folder.
function(onnx2cpp_component name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;PRIVATE")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.h)
  add_library(onnx2cpp_${name} STATIC ${sources})
  set_target_properties(onnx2cpp_${name} PROPERTIES LINKER_LANGUAGE CXX)
  onnx2cpp_configure_target(onnx2cpp_${name})
  list(TRANSFORM arg_USES PREPEND onnx2cpp_)
  target_link_libraries(onnx2cpp_${name} PUBLIC fmt::fmt ${arg_USES} PRIVATE ${arg_PRIVATE})
  set_property(GLOBAL APPEND PROPERTY ONNX2CPP_COMPONENTS onnx2cpp_${name})
endfunction()
