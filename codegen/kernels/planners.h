// Each planner reads the target's data and picks the cheapest of the tilings that suit a stage.
#pragma once

#include "codegen/kernels/stage_facts.h"
#include "codegen/kernels/tiling.h"

namespace onnx2cpp::kernel {

/// For stages with no reduction: fused elementwise chains, copies, transposes, gathers and resizing.
Tiling plan_elementwise(const StageFacts& facts);

/// For products of integers on a microcontroller, whose sums are in general registers. Nothing for other
/// stages.
std::optional<Tiling> plan_scalar_sums(const StageFacts& facts);

/// For stages with factors or crops.
Tiling plan_blocks(const StageFacts& facts);

/// Lets tasks share one of the tiling's loops, if there is enough work. Results do not change.
void share_loop(Tiling& tiling, const StageFacts& facts, int tasks);

/// For matrix products, convolutions of every kind, pooling and reductions.
Tiling plan_reduction(const StageFacts& facts);

}  // namespace onnx2cpp::kernel
