# Tests of the command and of the code that it generates, written for pytest.
set(ONNX2CPP_PYTHON python3 CACHE FILEPATH "A Python with numpy, onnx, onnxruntime and pytest")
set(ONNX2CPP_ONNX_TEST_DATA "" CACHE PATH "The onnx package's backend/test/data folder")
set(ONNX2CPP_MODELS "" CACHE PATH "A folder of models, as tools/corpus.py describes it")

# onnx2cpp_end_to_end_test(NAME COST pytest_argument...). ctest starts the highest cost first.
function(onnx2cpp_end_to_end_test name cost)
  add_test(NAME end_to_end.${name} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    COMMAND ${ONNX2CPP_PYTHON} -B -m pytest -q -rs --basetemp ${CMAKE_CURRENT_BINARY_DIR}/${name} ${ARGN})
  set(environment
    ONNX2CPP=$<TARGET_FILE:onnx2cpp>
    ONNX2CPP_CXX=${CMAKE_CXX_COMPILER}
    ONNX2CPP_MODELS=${ONNX2CPP_MODELS}
    ONNX2CPP_ONNX_TEST_DATA=${ONNX2CPP_ONNX_TEST_DATA}
    ORT_DISABLE_TELEMETRY=1
    PYTHONPATH=${onnx2cpp_SOURCE_DIR}/tools:${CMAKE_CURRENT_SOURCE_DIR}:${onnx2cpp_SOURCE_DIR}/tests/fuzz)
  set_tests_properties(end_to_end.${name} PROPERTIES ENVIRONMENT "${environment}" SKIP_RETURN_CODE 77 COST ${cost})
endfunction()

foreach(name IN ITEMS errors limits containment output_folder generated_code commands verify traps containers
    state weights_file custom_operators broadcasting element_types operator_cases random data_dependent classical_ml optimize
    dispatch threads arm narrow_weights page self_test samples)
  onnx2cpp_end_to_end_test(${name} 1 test_${name}.py)
endforeach()

onnx2cpp_end_to_end_test(quantize 1 test_quantize.py)
onnx2cpp_end_to_end_test(quantized_layers 10 test_quantized_layers.py)
onnx2cpp_end_to_end_test(portable 10 test_portable.py -k "not under_wine")
onnx2cpp_end_to_end_test(gpu_kernels 10 test_gpu_kernels.py)
onnx2cpp_end_to_end_test(gpu_host 10 test_gpu_host.py)
onnx2cpp_end_to_end_test(fuzz 10 ../fuzz)

onnx2cpp_end_to_end_test(onnx_backend 100 test_onnx_backend.py)
onnx2cpp_end_to_end_test(operators.cortex_m55 10 test_onnx_backend.py --target cortex-m55
  --operator Conv --operator MaxPool --operator QLinearMatMul --operator DepthToSpace)
onnx2cpp_end_to_end_test(operators.sanitized 10 test_onnx_backend.py --sanitize
  -k "div_int or mod_mixed_sign_int or gathernd or scatter_elements_with_neg or reversesequence or pow_types_int")

foreach(name IN ITEMS object llvm_ir x86_64_v3 generic bounded_length bounded_image tiles tiles_save_memory arm
    half_the_ram_on_cortex_m any_number_of_threads thread_sanitizer quantized_on_cortex_a only_codes_are_stored wasm32)
  onnx2cpp_end_to_end_test(models.${name} 10 test_models.py::test_${name})
endforeach()
onnx2cpp_end_to_end_test(models.cpp 50 test_models.py::test_cpp)
onnx2cpp_end_to_end_test(models.cortex_a76 50 test_models.py::test_cortex_a76)
