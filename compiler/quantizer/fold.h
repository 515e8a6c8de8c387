#pragma once

#include "compiler/quantizer/network.h"

namespace onnx2cpp::quantizer {

/// Moves into each product's weights and bias the BatchNormalization, Mul and Add that follow it and treat
/// each channel alike, and a Gemm's own factors. The product takes over the name of their result.
void fold_into_products(Network& network);

}  // namespace onnx2cpp::quantizer
