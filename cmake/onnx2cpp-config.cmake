# Defines onnx2cpp_add_model, for find_package(onnx2cpp) and for the project's own tree.
# docs/cmake.md is its manual.
cmake_policy(VERSION 3.21...3.25)

include("${CMAKE_CURRENT_LIST_DIR}/onnx2cpp-command.cmake" NO_POLICY_SCOPE)
include("${CMAKE_CURRENT_LIST_DIR}/onnx2cpp-toolchain.cmake" NO_POLICY_SCOPE)
include("${CMAKE_CURRENT_LIST_DIR}/onnx2cpp-library.cmake" OPTIONAL)  # Only an installation has it.

# The helpers below read the `arg_` variables of onnx2cpp_add_model, and its `caller`.

# Fills in the TARGET, TRIPLE and FLOAT_ABI that the user left to a cross toolchain.
function(_onnx2cpp_cross_defaults command language)
  _onnx2cpp_macros(${language} macros)
  if(NOT DEFINED arg_TARGET)
    _onnx2cpp_toolchain_target("${command}" ${language} "${macros}" arg_TARGET)
    message(STATUS "${caller}: the toolchain implies the target ${arg_TARGET}")
  elseif(arg_TARGET MATCHES "(^|,)native(,|$)")
    message(FATAL_ERROR "${caller}: TARGET native is the build machine, and this is a cross build.")
  endif()
  if(arg_EMIT STREQUAL "object" AND NOT DEFINED arg_TRIPLE)
    _onnx2cpp_toolchain_triple(${language} arg_TRIPLE)
  endif()
  if(arg_EMIT STREQUAL "object" AND NOT DEFINED arg_FLOAT_ABI AND macros MATCHES "__arm__ 1")
    _onnx2cpp_arm_float_abi("${macros}" "${arg_TARGET}" arg_FLOAT_ABI)
  endif()
  foreach(keyword IN ITEMS TARGET TRIPLE FLOAT_ABI)
    set(arg_${keyword} "${arg_${keyword}}" PARENT_SCOPE)
  endforeach()
endfunction()

# Sets `out` to the command's options for these keywords.
function(_onnx2cpp_options flags single repeated out)
  set(options "")
  foreach(keyword IN LISTS flags single repeated)
    string(REPLACE _ - option --${keyword})
    string(TOLOWER ${option} option)
    if(keyword IN_LIST repeated)
      string(REGEX REPLACE "s$" "" option ${option})
    endif()
    if(NOT keyword IN_LIST flags)
      foreach(value IN LISTS arg_${keyword})
        list(APPEND options "${option}=${value}")
      endforeach()
    elseif(arg_${keyword})
      list(APPEND options ${option})
    endif()
  endforeach()
  set(${out} "${options}" PARENT_SCOPE)
endfunction()

# Stops the configuration if the command refuses the model or its options. What the build has yet to make, or may
# make anew, cannot be checked.
function(_onnx2cpp_check command options)
  if(TARGET "${command}" OR arg_DEPENDS)
    return()
  endif()
  foreach(file IN LISTS ARGN)
    get_source_file_property(generated "${file}" GENERATED)
    cmake_path(IS_PREFIX CMAKE_BINARY_DIR "${file}" in_build)
    if(generated OR (in_build AND NOT CMAKE_BINARY_DIR STREQUAL CMAKE_SOURCE_DIR AND NOT EXISTS "${file}"))
      return()
    endif()
  endforeach()
  execute_process(COMMAND "${command}" "${arg_MODEL}" ${options} --check
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}" RESULT_VARIABLE failed ERROR_VARIABLE errors)
  if(failed)
    string(REPLACE "\n" "\n " errors " ${errors}")  # CMake rewraps lines that are not indented.
    message(FATAL_ERROR "${caller}: onnx2cpp failed (${failed}). Each of its options has a keyword, such as "
      "DIMS for --dim.\n${errors}")
  endif()
endfunction()

function(_onnx2cpp_configure_library library)
  if(UNIX)
    target_link_libraries(${library} INTERFACE m)  # Float64 functions are the C library's.
  endif()
  if(arg_TARGET MATCHES "^opencl$")
    target_link_libraries(${library} INTERFACE ${CMAKE_DL_LIBS})
  endif()
  # So that it links into a shared library, which on Android every native program is.
  if(CMAKE_SYSTEM_NAME MATCHES "^(Linux|Android)$" AND NOT DEFINED CMAKE_POSITION_INDEPENDENT_CODE)
    set_target_properties(${library} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  endif()
  if(arg_THREADS GREATER 1)
    find_package(Threads QUIET)  # For the pool. A system without threads has a hook of the user's.
    target_link_libraries(${library} INTERFACE $<TARGET_NAME_IF_EXISTS:Threads::Threads>)
  endif()
  # Unoptimised kernels are tens of times slower, and nobody steps through them.
  if(CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang" AND NOT MSVC AND NOT CMAKE_CXX_FLAGS MATCHES "(^| )-O")
    target_compile_options(${library} BEFORE PRIVATE "$<$<OR:$<CONFIG:>,$<CONFIG:Debug>>:-O2>")
  endif()
endfunction()

# Makes the static library `library` of the code that onnx2cpp generates for a model.
function(onnx2cpp_add_model library)
  # Each of these is an option of the command. The plural of one that may be repeated takes a list.
  set(flags PROFILE SELF_TEST)
  set(single NAME TARGET EMIT TRIPLE FLOAT_ABI OPTIMIZE MAX_RAM THREADS TILE_ROWS WEIGHTS WEIGHTS_SECTION WEIGHT_TYPE
    ARITHMETIC)
  set(repeated DIMS SHAPES BOUNDS CONSTS INPUTS OUTPUTS STATES CUSTOM_OPS CUSTOM_NODES CUSTOM_OUTPUTS)
  cmake_parse_arguments(PARSE_ARGV 1 arg "${flags}" "MODEL;${single}" "DEPENDS;${repeated}")
  set(caller "onnx2cpp_add_model(${library})")
  list(REMOVE_ITEM arg_KEYWORDS_MISSING_VALUES DEPENDS ${repeated})
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "${caller}: unknown arguments: ${arg_UNPARSED_ARGUMENTS}")
  elseif(NOT DEFINED arg_MODEL)
    message(FATAL_ERROR "${caller}: give the ONNX file after MODEL.")
  elseif(arg_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "${caller}: give a value after ${arg_KEYWORDS_MISSING_VALUES}.")
  endif()
  cmake_path(ABSOLUTE_PATH arg_MODEL NORMALIZE)
  if(NOT DEFINED arg_NAME)
    string(MAKE_C_IDENTIFIER "${library}" arg_NAME)
  endif()
  set(language CXX)
  if(NOT CMAKE_CXX_COMPILER_LOADED)
    set(language C)
    if(NOT DEFINED arg_EMIT AND NOT arg_TARGET MATCHES "^(opencl|cuda)$")
      set(arg_EMIT object)
    endif()
  endif()
  if(arg_TARGET MATCHES "^cuda$" AND NOT CMAKE_CUDA_COMPILER_LOADED)
    message(FATAL_ERROR "${caller}: TARGET cuda needs the languages CUDA and CXX in project().")
  endif()

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/onnx2cpp_models/${library}")
  set(stem "${folder}/${arg_NAME}")
  if(arg_EMIT STREQUAL "object")
    set(code "${stem}.o")
  elseif(DEFINED arg_EMIT AND NOT arg_EMIT STREQUAL "cpp")
    message(FATAL_ERROR "${caller}: EMIT must be cpp or object, which are what CMake can link.")
  elseif(NOT language STREQUAL "CXX")
    message(FATAL_ERROR "${caller}: EMIT cpp, and a GPU's TARGET, need the language CXX in project().")
  elseif(arg_TARGET MATCHES "^cuda$")
    set(code "${stem}.cu" "${stem}_weights.cpp")
  else()
    set(code "${stem}.cpp" "${stem}_weights.cpp")
  endif()
  set(weights "")
  if(arg_WEIGHTS STREQUAL "file")
    set(weights "${stem}.weights")
  endif()

  # The depfile has these too, but the first build must know of any that it has to make.
  set(sources "${arg_MODEL}")
  foreach(constant IN LISTS arg_CONSTS arg_INPUTS)
    if(constant MATCHES "=([^=]+\\.(npy|pb))$")
      cmake_path(ABSOLUTE_PATH CMAKE_MATCH_1 NORMALIZE OUTPUT_VARIABLE file)
      list(APPEND sources "${file}")
    endif()
  endforeach()

  _onnx2cpp_find_command(command)
  if(CMAKE_CROSSCOMPILING)
    _onnx2cpp_cross_defaults("${command}" ${language})
  endif()
  _onnx2cpp_options("${flags}" "${single}" "${repeated}" options)
  _onnx2cpp_check("${command}" "${options}" ${sources})

  # onnx2cpp overwrites only what its manifest lists, and cleaning the build removes the manifest.
  # A model without weights has no file of them, but CMake must know its sources beforehand.
  # The depfile's rule is for the manifest, which therefore comes first.
  add_custom_command(OUTPUT "${stem}.json" ${code} ${weights} "${stem}.h"
    COMMAND "${CMAKE_COMMAND}" -E rm -rf "${folder}"
    COMMAND "${command}" "${arg_MODEL}" -o "${folder}" ${options} "--depfile=${folder}.d"
    COMMAND "${CMAKE_COMMAND}" -E touch ${code}
    DEPENDS "${command}" ${sources} ${arg_DEPENDS}
    DEPFILE "${folder}.d"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMENT "Generating code for the model ${arg_NAME}"
    VERBATIM)

  add_library(${library} STATIC ${code} "${stem}.h")
  set_target_properties(${library} PROPERTIES LINKER_LANGUAGE ${language} ONNX2CPP_WEIGHTS_FILE "${weights}")
  target_include_directories(${library} PUBLIC "$<BUILD_INTERFACE:${folder}>")
  _onnx2cpp_configure_library(${library})
endfunction()
