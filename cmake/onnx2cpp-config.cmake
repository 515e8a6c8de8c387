# Defines onnx2cpp_add_model, for find_package(onnx2cpp) and for the project's own tree.
# docs/cmake.md is its manual.
cmake_policy(VERSION 3.21...3.25)

set(ONNX2CPP_EXECUTABLE "" CACHE FILEPATH "An onnx2cpp that runs on the build machine. Empty means find one")

# Sets `out` to the CMake target or the file that generates code.
function(_onnx2cpp_find_command out)
  if(ONNX2CPP_EXECUTABLE)
    set(_onnx2cpp_found "${ONNX2CPP_EXECUTABLE}")
  elseif(TARGET onnx2cpp AND NOT CMAKE_CROSSCOMPILING)
    set(_onnx2cpp_found onnx2cpp)
  else()
    # An installed copy of this file is in share/cmake/onnx2cpp.
    cmake_path(APPEND CMAKE_CURRENT_FUNCTION_LIST_DIR ../../../bin OUTPUT_VARIABLE own_bin)
    find_program(_onnx2cpp_found onnx2cpp PATHS "${own_bin}" NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH NO_CACHE)
    find_program(_onnx2cpp_found onnx2cpp NO_CMAKE_FIND_ROOT_PATH NO_CACHE)
  endif()
  if(NOT _onnx2cpp_found)
    message(FATAL_ERROR "onnx2cpp_add_model: found no onnx2cpp that runs on the build machine. "
      "Build or unpack one, and put it on PATH or name it in ONNX2CPP_EXECUTABLE.")
  endif()
  set(${out} "${_onnx2cpp_found}" PARENT_SCOPE)
endfunction()

# Sets `out` to the target that a cross toolchain implies: the CPU in its flags if onnx2cpp knows that,
# or else what every CPU of its architecture has.
function(_onnx2cpp_toolchain_target command language out)
  get_directory_property(folder_options COMPILE_OPTIONS)
  if("${CMAKE_${language}_FLAGS} ${folder_options}" MATCHES ".*-m(cpu|arch)=([a-z0-9-]+)")
    set(cpu "${CMAKE_MATCH_2}")
    execute_process(COMMAND "${command}" targets OUTPUT_VARIABLE known COMMAND_ERROR_IS_FATAL ANY)
    if(NOT cpu STREQUAL "native" AND known MATCHES "\n *${cpu} ")
      set(${out} "${cpu}" PARENT_SCOPE)
      return()
    endif()
  endif()
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64|ARM64)$")
    set(${out} aarch64 PARENT_SCOPE)
  else()
    set(${out} generic PARENT_SCOPE)
  endif()
endfunction()

function(_onnx2cpp_toolchain_triple language out)
  set(triple "${CMAKE_${language}_COMPILER_TARGET}")
  if(NOT triple)
    execute_process(COMMAND "${CMAKE_${language}_COMPILER}" -dumpmachine
      OUTPUT_VARIABLE triple OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  endif()
  if(NOT triple)
    message(FATAL_ERROR "onnx2cpp_add_model: cannot tell the toolchain's triple. Give TRIPLE.")
  endif()
  set(${out} "${triple}" PARENT_SCOPE)
endfunction()

# Makes the static library `library` of the code that onnx2cpp generates for a model.
function(onnx2cpp_add_model library)
  # Each of these is an option of the command. The plural of one that may be repeated takes a list.
  set(single NAME TARGET EMIT TRIPLE FLOAT_ABI THREADS TILE_ROWS WEIGHTS WEIGHT_TYPE)
  set(repeated DIMS SHAPES BOUNDS CONSTS OUTPUTS STATES CUSTOM_OPS CUSTOM_NODES CUSTOM_OUTPUTS)
  cmake_parse_arguments(PARSE_ARGV 1 arg "PROFILE" "MODEL;${single}" "DEPENDS;${repeated}")
  set(caller "onnx2cpp_add_model(${library})")
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "${caller}: unknown arguments: ${arg_UNPARSED_ARGUMENTS}")
  elseif(NOT DEFINED arg_MODEL)
    message(FATAL_ERROR "${caller}: give the ONNX file after MODEL.")
  endif()
  if(NOT DEFINED arg_NAME)
    string(MAKE_C_IDENTIFIER "${library}" arg_NAME)
  endif()
  set(language C)
  if(CMAKE_CXX_COMPILER_LOADED)
    set(language CXX)
  endif()

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/onnx2cpp_models/${library}")
  set(stem "${folder}/${arg_NAME}")
  if(arg_EMIT STREQUAL "object")
    set(code "${stem}.o")
  elseif(DEFINED arg_EMIT AND NOT arg_EMIT STREQUAL "cpp")
    message(FATAL_ERROR "${caller}: EMIT must be cpp or object, which are what CMake can link.")
  elseif(NOT language STREQUAL "CXX")
    message(FATAL_ERROR "${caller}: enable the language CXX in project(), or give EMIT object.")
  else()
    set(code "${stem}.cpp" "${stem}_weights.cpp")
  endif()

  set(weights "")
  if(arg_WEIGHTS STREQUAL "file")
    set(weights "${stem}.weights")
  endif()

  _onnx2cpp_find_command(command)
  if(CMAKE_CROSSCOMPILING)
    if(NOT DEFINED arg_TARGET)
      _onnx2cpp_toolchain_target("${command}" ${language} arg_TARGET)
      message(STATUS "${caller}: the toolchain implies the target ${arg_TARGET}")
    elseif(arg_TARGET MATCHES "(^|,)native(,|$)")
      message(FATAL_ERROR "${caller}: TARGET native is the build machine, and this is a cross build.")
    endif()
    if(arg_EMIT STREQUAL "object" AND NOT DEFINED arg_TRIPLE)
      _onnx2cpp_toolchain_triple(${language} arg_TRIPLE)
    endif()
  endif()

  cmake_path(ABSOLUTE_PATH arg_MODEL NORMALIZE)
  foreach(constant IN LISTS arg_CONSTS)
    if(constant MATCHES "=([^=]+\\.(npy|pb))$")
      list(APPEND arg_DEPENDS "${CMAKE_MATCH_1}")
    endif()
  endforeach()

  set(options "")
  foreach(keyword IN LISTS single repeated)
    string(REPLACE _ - option ${keyword})
    string(TOLOWER ${option} option)
    if(keyword IN_LIST repeated)
      string(REGEX REPLACE "s$" "" option ${option})
    endif()
    foreach(value IN LISTS arg_${keyword})
      list(APPEND options "--${option}=${value}")
    endforeach()
  endforeach()
  if(arg_PROFILE)
    list(APPEND options --profile)
  endif()

  # onnx2cpp overwrites only what its manifest lists, and cleaning the build removes the manifest.
  # A model without weights has no file of them, but CMake must know its sources beforehand.
  add_custom_command(OUTPUT ${code} ${weights} "${stem}.h" "${stem}.json"
    COMMAND "${CMAKE_COMMAND}" -E rm -rf "${folder}"
    COMMAND "${command}" "${arg_MODEL}" -o "${folder}" ${options}
    COMMAND "${CMAKE_COMMAND}" -E touch ${code}
    DEPENDS "${command}" "${arg_MODEL}" ${arg_DEPENDS}
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMENT "Generating code for the model ${arg_NAME}"
    VERBATIM)

  add_library(${library} STATIC ${code} "${stem}.h")
  set_target_properties(${library} PROPERTIES LINKER_LANGUAGE ${language} ONNX2CPP_WEIGHTS_FILE "${weights}")
  target_include_directories(${library} PUBLIC "$<BUILD_INTERFACE:${folder}>")
  if(UNIX)
    target_link_libraries(${library} INTERFACE m)  # Float64 functions are the C library's.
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
