#pragma once

#include "onnx2cpp/verify.h"

namespace onnx2cpp::driver {

/// Floats pass within the options' tolerances or where both are NaN. Other types must be equal.
/// `quantized` is as `quantized_results` gives it.
Comparison compare(const std::string& name, const Tensor& actual, const Tensor& expected, bool quantized,
                   const VerifyOptions& options);

}  // namespace onnx2cpp::driver
