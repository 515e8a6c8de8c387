# Runs during `cmake --install`, and installs what only the built command can tell: its shared libraries and its
# manual page. install.cmake sets ONNX2CPP_COMMAND and ONNX2CPP_BUNDLE_LIBRARIES.
cmake_policy(VERSION 3.25)
if(POLICY CMP0207)
  cmake_policy(SET CMP0207 NEW)
endif()
set(prefix "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}")

file(GET_RUNTIME_DEPENDENCIES EXECUTABLES "${ONNX2CPP_COMMAND}" RESOLVED_DEPENDENCIES_VAR libraries
  PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|dl|m|pthread|rt)\\.so")
if(ONNX2CPP_BUNDLE_LIBRARIES)
  # Each is a plain file with the name that the loader asks for, since a wheel cannot hold links.
  foreach(library IN LISTS libraries)
    cmake_path(GET library FILENAME name)
    file(REAL_PATH "${library}" library)
    file(INSTALL "${library}" DESTINATION "${CMAKE_INSTALL_PREFIX}/lib/onnx2cpp" RENAME "${name}")
  endforeach()
  list(TRANSFORM libraries REPLACE "^.*/" "\${_onnx2cpp_prefix}/lib/onnx2cpp/")
  file(RPATH_SET FILE "${prefix}/bin/onnx2cpp" NEW_RPATH "$ORIGIN/../lib/onnx2cpp")
endif()
configure_file("${CMAKE_CURRENT_LIST_DIR}/onnx2cpp-library.cmake.in"
  "${prefix}/share/cmake/onnx2cpp/onnx2cpp-library.cmake" @ONLY)

file(MAKE_DIRECTORY "${prefix}/share/man/man1")
execute_process(COMMAND "${ONNX2CPP_COMMAND}" --man OUTPUT_FILE "${prefix}/share/man/man1/onnx2cpp.1"
  COMMAND_ERROR_IS_FATAL ANY)
