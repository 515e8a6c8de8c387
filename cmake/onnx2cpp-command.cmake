# Finds, or builds, the onnx2cpp that runs on the build machine.
set(ONNX2CPP_EXECUTABLE "" CACHE FILEPATH "An onnx2cpp that runs on the build machine. Empty means find one")

# Sets `out` to the onnx2cpp on PATH if it is `version`, or else to one that the checkout `source` builds.
# That build has its own compiler and libraries, so the caller's toolchain and flags must not reach it.
function(_onnx2cpp_command_for_checkout source version out)
  find_program(_onnx2cpp_found onnx2cpp NO_CMAKE_FIND_ROOT_PATH NO_CACHE)
  if(_onnx2cpp_found)
    execute_process(COMMAND "${_onnx2cpp_found}" --version OUTPUT_VARIABLE reply OUTPUT_STRIP_TRAILING_WHITESPACE)
    if(reply STREQUAL "onnx2cpp ${version}")
      message(STATUS "onnx2cpp: using ${_onnx2cpp_found}")
      set(${out} "${_onnx2cpp_found}" PARENT_SCOPE)
      return()
    endif()
  endif()

  message(STATUS "onnx2cpp: no version ${version} is on PATH, so ${source}/dev builds one. "
    "The first time, that downloads a compiler and libraries into that folder and takes many minutes")
  set(unset CC CXX CFLAGS CXXFLAGS CPPFLAGS LDFLAGS CMAKE_TOOLCHAIN_FILE CMAKE_PREFIX_PATH)
  list(TRANSFORM unset PREPEND --unset=)
  execute_process(COMMAND "${CMAKE_COMMAND}" -E env ${unset} "${source}/dev" build RESULT_VARIABLE failed)
  if(failed)
    message(FATAL_ERROR "onnx2cpp: ${source}/dev could not build the command. "
      "Install a package of onnx2cpp, and put it on PATH or name it in ONNX2CPP_EXECUTABLE.")
  endif()
  set(${out} "${source}/build/bin/onnx2cpp" PARENT_SCOPE)
endfunction()

# Sets `out` to the CMake target or the file that generates code.
function(_onnx2cpp_find_command out)
  get_property(of_checkout GLOBAL PROPERTY ONNX2CPP_CHECKOUT_COMMAND)
  if(ONNX2CPP_EXECUTABLE)
    set(_onnx2cpp_found "${ONNX2CPP_EXECUTABLE}")
    if(NOT EXISTS "${_onnx2cpp_found}")
      message(FATAL_ERROR "onnx2cpp_add_model: ONNX2CPP_EXECUTABLE is ${_onnx2cpp_found}, which does not exist.")
    endif()
  elseif(of_checkout)
    set(_onnx2cpp_found "${of_checkout}")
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
