#pragma once

#include "driver/quantized_results.h"
#include "onnx2cpp/verify.h"

namespace onnx2cpp::driver {

/// What quantization adds to the tolerance of a tensor's type.
struct Allowance {
  Leeway leeway = Leeway::None;
  double spread = 0;  ///< As `RoundingSpread` measures it.
};

/// Floats pass within the options' tolerances or where both are NaN. Other types must be equal.
Comparison compare(const std::string& name, const Tensor& actual, const Tensor& expected, Allowance allowance,
                   const VerifyOptions& options);

/// The least and the greatest elements that `compare` accepts by default, rounded to the tensor's type.
std::pair<Tensor, Tensor> accepted_range(const Tensor& expected, Allowance allowance);

}  // namespace onnx2cpp::driver
