#pragma once

#include <set>
#include <vector>

#include "compiler/ir/graph.h"

namespace onnx2cpp::driver {

/// By how many steps of a quantization a right result may be off.
enum class Leeway : uint8_t { None, OneStep, ManySteps };

/// For each result, whether it follows from quantizing a float sum or function. Two right
/// implementations of those differ in their last bits, which rounding can turn into a whole step.
/// `shared` are the nodes at which the second implementation goes on with the first one's values.
std::vector<Leeway> quantized_results(const ir::Graph& graph, const std::set<const ir::Node*>& shared);

/// The floats outside regions that a quantization rounds, and whose last bits are up to the implementation.
std::set<const ir::Node*> inexact_steps(const ir::Graph& graph);

}  // namespace onnx2cpp::driver
