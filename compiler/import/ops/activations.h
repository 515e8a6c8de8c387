// Activations that an attribute names, as recurrent and fused operators have them.
#pragma once

#include "compiler/import/ops/common.h"

namespace onnx2cpp::importer {

struct Activation {
  std::string_view name;
  Value (*function)(Value x, double alpha, double beta) = nullptr;
  int parameter_count = 0;  ///< 1 for alpha, 2 for alpha and beta.
  double alpha = 0;
  double beta = 0;

  Value operator()(Value x) const { return function(x, alpha, beta); }
};

/// With its default parameters. The name's case does not matter. Throws ModelError if it is unknown.
Activation find_activation(std::string_view name);

/// Applies the node's `activation` attribute, if it has one, with as many of `parameters` as it takes.
Value fused_activation(const Call& call, Value x, const std::vector<double>& parameters);

}  // namespace onnx2cpp::importer
