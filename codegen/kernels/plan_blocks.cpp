#include "codegen/kernels/planners.h"

namespace onnx2cpp::kernel {

Tiling plan_blocks(const StageFacts& facts) {
  const ir::Stage& stage = facts.stage;
  Tiling tiling(stage);
  for (const ir::Factor& factor : stage.factors)
    tiling.set_tile(factor.output_axis, facts.extent(factor.output_axis));
  for (int axis = stage.output_rank - 1; axis >= 0 && tiling.lane_axis < 0; --axis) {
    const bool is_cropped =
        std::ranges::any_of(stage.crops, [&](const ir::Guard& crop) { return crop.coordinate.uses(axis); });
    if (tiling.tile[axis] > 1 || is_cropped || facts.is_guarded(axis) ||
        !facts.can_vectorize(StageFacts::Part::Terms, axis) ||
        !facts.can_vectorize(StageFacts::Part::Epilogue, axis))
      continue;
    tiling.lane_axis = tiling.column_axis = axis;
    tiling.lanes = facts.target.max_lanes;
    tiling.min_lanes = facts.target.min_lanes;
    tiling.set_tile(axis, tiling.lanes);
  }
  return tiling;
}

}  // namespace onnx2cpp::kernel
