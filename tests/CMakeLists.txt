find_package(Catch2 3 REQUIRED)

# onnx2cpp_unit_tests(FOLDER library...) makes one test program of the sources in unit/FOLDER.
function(onnx2cpp_unit_tests folder)
  file(GLOB sources CONFIGURE_DEPENDS unit/${folder}/*.cpp)
  add_executable(test_${folder} ${sources})
  onnx2cpp_configure_target(test_${folder})
  target_link_libraries(test_${folder} PRIVATE Catch2::Catch2WithMain ${ARGN})
  add_test(NAME unit.${folder} COMMAND test_${folder})
  set_tests_properties(unit.${folder} PROPERTIES COST 10)  # They are long, so they start early.
endfunction()

find_package(ONNX REQUIRED CONFIG)
onnx2cpp_unit_tests(import onnx2cpp_import ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)
onnx2cpp_unit_tests(ir onnx2cpp_graph_ir)
onnx2cpp_unit_tests(backend onnx2cpp_select onnx2cpp_cpp onnx2cpp_llvm)
add_subdirectory(unit/backend)
onnx2cpp_unit_tests(compiler onnx2cpp_passes onnx2cpp_kernels onnx2cpp_select onnx2cpp_llvm)
add_subdirectory(end_to_end)
add_subdirectory(fuzz/parsers EXCLUDE_FROM_ALL)
add_subdirectory(project)
