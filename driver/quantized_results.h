#pragma once

#include <vector>

#include "compiler/ir/graph.h"

namespace onnx2cpp::driver {

/// For each result, whether it follows from quantizing a float sum or function. Two right
/// implementations of those differ in their last bits, which rounding can turn into a whole step.
std::vector<bool> quantized_results(const ir::Graph& graph);

}  // namespace onnx2cpp::driver
