# Installs the command and the CMake package, and describes the archive that CPack makes of them.
option(ONNX2CPP_BUNDLE_LIBRARIES "Install the command's shared libraries from conda, and their licences" OFF)

set_target_properties(onnx2cpp PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
if(ONNX2CPP_BUNDLE_LIBRARIES)
  if(POLICY CMP0207)
    cmake_policy(SET CMP0207 NEW)
  endif()
  install(TARGETS onnx2cpp RUNTIME_DEPENDENCY_SET libraries RUNTIME DESTINATION bin)
  install(RUNTIME_DEPENDENCY_SET libraries PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|dl|m|pthread|rt)\\.so"
    LIBRARY DESTINATION lib/onnx2cpp)
  # The command is linked to search both the bundle and the build's own libraries, and installing drops
  # the latter. CMake would not drop the entry that conda's GCC adds by itself.
  set_target_properties(onnx2cpp PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN/../lib/onnx2cpp")
  # The old kind of entry also serves the libraries' own dependencies.
  target_link_options(onnx2cpp PRIVATE LINKER:--disable-new-dtags)
  install(CODE [[
    file(RPATH_SET FILE "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/bin/onnx2cpp" NEW_RPATH "$ORIGIN/../lib/onnx2cpp")
  ]])
  cmake_path(SET environment NORMALIZE "${fmt_DIR}/../../..")
  install(CODE "set(ONNX2CPP_ENVIRONMENT [[${environment}]])")
  install(SCRIPT cmake/install_licences.cmake)
else()
  install(TARGETS onnx2cpp RUNTIME DESTINATION bin)
endif()

include(CMakePackageConfigHelpers)
# The package links nothing into its users' programs, so it suits a target of any pointer size.
write_basic_package_version_file(onnx2cpp-config-version.cmake COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)
install(FILES cmake/onnx2cpp-config.cmake ${PROJECT_BINARY_DIR}/onnx2cpp-config-version.cmake
  DESTINATION share/cmake/onnx2cpp)
install(DIRECTORY cmake/toolchains DESTINATION share/cmake/onnx2cpp)
install(FILES LICENSE README.md CHANGELOG.md DESTINATION share/doc/onnx2cpp)
install(DIRECTORY docs DESTINATION share/doc/onnx2cpp)

string(TOLOWER "${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR}" CPACK_SYSTEM_NAME)
set(CPACK_STRIP_FILES ON)
include(CPack)
