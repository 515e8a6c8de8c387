# Tests of the project around the compiler: its layering, its packages, its manual, ./dev and the benchmark.
get_property(components GLOBAL PROPERTY ONNX2CPP_COMPONENTS)
set(table "")
foreach(target IN LISTS components ITEMS onnx2cpp)
  string(APPEND table "${target}\t$<TARGET_PROPERTY:${target},SOURCE_DIR>\t$<TARGET_PROPERTY:${target},LINK_LIBRARIES>\n")
endforeach()
file(GENERATE OUTPUT components.tsv CONTENT "${table}")

set(with_packages test_manual.py)  # One run, so that the packages are made once.
foreach(name IN ITEMS layering add_model packages dev bench)
  add_test(NAME project.${name} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    COMMAND ${ONNX2CPP_PYTHON} -B -m pytest -q -rs test_${name}.py ${with_${name}})
  set_property(TEST project.${name} PROPERTY ENVIRONMENT
    CMAKE_GENERATOR=${CMAKE_GENERATOR}
    ONNX2CPP=$<TARGET_FILE:onnx2cpp>
    ONNX2CPP_BUILD=${onnx2cpp_BINARY_DIR}
    ONNX2CPP_CMAKE=${CMAKE_COMMAND}
    ONNX2CPP_MAKE=${CMAKE_MAKE_PROGRAM}
    ORT_DISABLE_TELEMETRY=1
    PYTHONPATH=${onnx2cpp_SOURCE_DIR}/tools:${onnx2cpp_SOURCE_DIR}/tests/end_to_end)
endforeach()

foreach(digit RANGE 9)
  add_test(NAME sample.digit_${digit} COMMAND digits ${onnx2cpp_SOURCE_DIR}/samples/digits/images/${digit}.pgm)
  set_tests_properties(sample.digit_${digit} PROPERTIES PASS_REGULAR_EXPRESSION "Prediction: ${digit},")
endforeach()

add_test(NAME sample.custom_operator COMMAND custom_operator)
set_tests_properties(sample.custom_operator PROPERTIES PASS_REGULAR_EXPRESSION "y = -6.433 6.815, accelerator jobs: 1")
