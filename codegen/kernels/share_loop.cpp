#include "codegen/kernels/planners.h"

namespace onnx2cpp::kernel {

void share_loop(Tiling& tiling, const StageFacts& facts, int tasks) {
  // Waking the other threads, and moving data to their caches, takes about this many vector steps.
  constexpr double kLeastSteps = 5'000;
  const ir::Stage& stage = facts.stage;
  double results = 1;
  double terms = 1;
  for (int axis = 0; axis < stage.rank(); ++axis)
    (axis < stage.output_rank ? results : terms) *= static_cast<double>(facts.extent(axis));
  if (facts.has_blocks()) terms = 8;
  if (tasks == 1 || !stage.output_lookups.empty() ||
      results * (terms + 2 * length(stage.formula)) < kLeastSteps * tiling.lanes)
    return;

  // Outer loops come first, since tasks then touch memory that lies together.
  constexpr double kOuterPreference = 0.08;
  double best = 1.0 / tasks;
  for (int level = 0; level < length(tiling.loops); ++level) {
    const auto [axis, step] = tiling.loops[level];
    if (step != tiling.tile[axis] || axis == stage.serial_axis || !stage.output.address.uses(axis)) continue;
    int64_t extent = facts.extent(axis);
    for (const Tiling::Loop& outer : std::span(tiling.loops).first(level))
      extent = outer.axis == axis ? outer.step : extent;
    const int64_t longest_share = ceil_div(ceil_div(extent, step), tasks).value() * step;
    const double efficiency =
        static_cast<double>(extent) / static_cast<double>(std::min(longest_share, extent) * tasks);
    if (efficiency <= best + kOuterPreference / tasks) continue;
    best = efficiency + kOuterPreference / 2;
    tiling.shared_loop = level;
    tiling.tasks = tasks;
  }
}

}  // namespace onnx2cpp::kernel
