#pragma once

#include "compiler/passes/rewrite.h"

namespace onnx2cpp::passes {

/// The candidate, a Contract, with a window axis for each of the axes that a Merge joined in operand `side`.
std::optional<ir::Value> unflatten(const Candidate& candidate, int side);

}  // namespace onnx2cpp::passes
