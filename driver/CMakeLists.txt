find_package(nlohmann_json 3 REQUIRED)

onnx2cpp_component(library PRIVATE
  onnx2cpp_import onnx2cpp_passes onnx2cpp_quantizer onnx2cpp_kernels onnx2cpp_select onnx2cpp_cpp onnx2cpp_llvm
  nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
add_library(onnx2cpp::library ALIAS onnx2cpp_library)
target_compile_features(onnx2cpp_library INTERFACE cxx_std_20)
set_source_files_properties(catalog.cpp PROPERTIES COMPILE_DEFINITIONS ONNX2CPP_VERSION="${PROJECT_VERSION}")

# The runtime stub is compiled in, so that the command needs no file beside it.
file(GLOB stub_headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/runtime_stub/*.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${stub_headers})
foreach(header IN LISTS stub_headers)
  cmake_path(GET header FILENAME name)
  file(READ ${header} text)
  string(APPEND stub_entries "      {\"${name}\", R\"stub(${text})stub\"},\n")
endforeach()
configure_file(runtime_stub.cpp.in runtime_stub.cpp @ONLY)
target_sources(onnx2cpp_library PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/runtime_stub.cpp)

# So is the page of `inspect --html`. In page.html, @NAME_js@ stands for the file NAME.js.
file(GLOB page_files CONFIGURE_DEPENDS page/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page_files})
foreach(file IN LISTS page_files)
  cmake_path(GET file FILENAME name)
  string(MAKE_C_IDENTIFIER ${name} name)
  file(READ ${file} ${name})
endforeach()
string(CONFIGURE "${page_html}" page @ONLY)
configure_file(page.cpp.in page.cpp @ONLY)
target_sources(onnx2cpp_library PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/page.cpp)
