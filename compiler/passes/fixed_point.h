// Requantizing in integers, for microcontrollers: some have no FPU, and the rest are quicker without theirs.
#pragma once

#include <optional>

#include "compiler/ir/ops.h"

namespace onnx2cpp::passes {

/// round(steps) + zero_point, as an Int32, where `steps` is a float sum of integers times constants, or a
/// Softmax of codes. It rounds once, and ties go up.
std::optional<ir::Value> round_in_integers(ir::Value steps, int64_t zero_point);

}  // namespace onnx2cpp::passes
