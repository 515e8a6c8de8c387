// Stands in for the header of a model named "subject".
#pragma once

#include "runtime_stub/onnx2cpp_runtime.h"

extern "C" onnx2cpp_status subject_invoke(const onnx2cpp_context* context, const void* const* inputs,
                                          void* const* outputs, int64_t* dims);
