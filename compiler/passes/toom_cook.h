// The matrices of Winograd's F(m, r), which makes m results of r taps from m + r - 1 products.
#pragma once

#include "compiler/ir/array.h"

namespace onnx2cpp::passes {

/// results = `results` x ((`weights` x taps) * (`inputs` x data)). All are Float64.
struct ToomCook {
  ir::Array inputs, weights, results;
};

/// For 4 to 8 products.
ToomCook toom_cook(int64_t results, int64_t taps);

/// About how many times the rounding error of a direct sum it has, as measured on random data.
double error_growth(int64_t products);

}  // namespace onnx2cpp::passes
