# Installs the command, the library, the CMake package and the manual. tools/package.py packs the result.
option(ONNX2CPP_BUNDLE_LIBRARIES "Install the command's shared libraries from conda, and their licences" OFF)

set_target_properties(onnx2cpp PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
if(ONNX2CPP_BUNDLE_LIBRARIES)
  # The command is linked to search both the bundle and the build's own libraries, and installing drops
  # the latter. CMake would not drop the entry that conda's GCC adds by itself.
  set_target_properties(onnx2cpp PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN/../lib/onnx2cpp")
  # The old kind of entry also serves the libraries' own dependencies.
  target_link_options(onnx2cpp PRIVATE LINKER:--disable-new-dtags)
endif()
install(TARGETS onnx2cpp RUNTIME DESTINATION bin)

# Users link one archive of all the components. It is made with the command, so that is all there is to build.
get_property(components GLOBAL PROPERTY ONNX2CPP_COMPONENTS)
list(TRANSFORM components REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
add_library(onnx2cpp_archive STATIC ${objects})
set_target_properties(onnx2cpp_archive PROPERTIES OUTPUT_NAME onnx2cpp LINKER_LANGUAGE CXX)
add_dependencies(onnx2cpp_archive ${components})
add_dependencies(onnx2cpp onnx2cpp_archive)
install(TARGETS onnx2cpp_archive ARCHIVE DESTINATION lib)
install(DIRECTORY include/onnx2cpp DESTINATION include)

include(CMakePackageConfigHelpers)
# onnx2cpp_add_model links nothing of ours into its users' programs, so it suits a target of any pointer size.
write_basic_package_version_file(onnx2cpp-config-version.cmake COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)
install(FILES cmake/onnx2cpp-config.cmake cmake/onnx2cpp-command.cmake cmake/onnx2cpp-toolchain.cmake
  ${PROJECT_BINARY_DIR}/onnx2cpp-config-version.cmake DESTINATION share/cmake/onnx2cpp)
install(DIRECTORY cmake/toolchains DESTINATION share/cmake/onnx2cpp)

install(FILES tools/onnx2cpp/completion/onnx2cpp.bash DESTINATION share/bash-completion/completions RENAME onnx2cpp)
install(FILES tools/onnx2cpp/completion/_onnx2cpp DESTINATION share/zsh/site-functions)
install(FILES tools/onnx2cpp/completion/onnx2cpp.fish DESTINATION share/fish/vendor_completions.d)

# Small systems leave share/doc out, and the manual's first steps need the samples.
install(FILES LICENSE README.md CHANGELOG.md DESTINATION share/onnx2cpp)
install(DIRECTORY docs samples DESTINATION share/onnx2cpp USE_SOURCE_PERMISSIONS PATTERN __pycache__ EXCLUDE)
install(FILES LICENSE DESTINATION share/doc/onnx2cpp RENAME copyright)

install(CODE "set(ONNX2CPP_COMMAND [[$<TARGET_FILE:onnx2cpp>]])
  set(ONNX2CPP_BUNDLE_LIBRARIES ${ONNX2CPP_BUNDLE_LIBRARIES})")
install(SCRIPT cmake/install_from_command.cmake)
if(ONNX2CPP_BUNDLE_LIBRARIES)
  cmake_path(SET environment NORMALIZE "${fmt_DIR}/../../..")
  install(CODE "set(ONNX2CPP_ENVIRONMENT [[${environment}]])")
  install(SCRIPT cmake/install_licences.cmake)
endif()
