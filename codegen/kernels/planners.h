// Each planner reads the target's data and picks the cheapest of the tilings that suit a stage.
#pragma once

#include "codegen/kernels/stage_facts.h"
#include "codegen/kernels/tiling.h"

namespace onnx2cpp::kernel {

/// For stages with no reduction: fused elementwise chains, copies, transposes, gathers and resizing.
Tiling plan_elementwise(const StageFacts& facts);

/// For matrix products, convolutions of every kind, pooling and reductions.
Tiling plan_reduction(const StageFacts& facts);

}  // namespace onnx2cpp::kernel
