#include <cmath>

#include "codegen/kernels/planners.h"

namespace onnx2cpp::kernel {
namespace {

constexpr StageFacts::Part kAll = StageFacts::Part::Epilogue;
constexpr double kLoopCost = 0.5;

/// What loading along `other` and transposing saves, for each vector of `count` lanes along `axis`.
double transposing_gain(const StageFacts& facts, int axis, int other, int64_t count, int lanes) {
  const auto rows = static_cast<double>(std::min<int64_t>(facts.extent(other), lanes));
  const double shuffles =
      std::min(std::log2(lanes), 2 * std::max(rows, static_cast<double>(count)) / rows +
                                     std::log2(std::min(rows, static_cast<double>(count))));
  double gain = 0;
  for (const int load : facts.loads(kAll)) {
    if (facts.stage.formula[load].operands.empty() && facts.varies(load, axis) &&
        !facts.is_contiguous(load, axis) && facts.is_contiguous(load, other)) {
      gain += facts.load_cost(load, axis, count) - 0.5 * (static_cast<double>(count) / rows + shuffles);
    }
  }
  return gain;
}

}  // namespace

Tiling plan_elementwise(const StageFacts& facts) {
  const ir::Stage& stage = facts.stage;
  Tiling best(stage);
  double least = facts.epilogue_cost(-1, 1) + kLoopCost;
  for (int axis = stage.rank() - 1; axis >= 0; --axis) {
    if (!facts.can_vectorize(kAll, axis)) continue;
    Tiling tiling(stage);
    tiling.lanes = facts.target.max_lanes;
    tiling.min_lanes = facts.target.min_lanes;
    tiling.lane_axis = tiling.column_axis = axis;
    tiling.masks_remainder = facts.can_mask(kAll, axis);
    const int64_t extent = facts.extent(axis);
    const int64_t count = std::min<int64_t>(extent, tiling.lanes);

    double gain = 0;
    for (int other = 0; other < stage.rank(); ++other) {
      if (other == axis || stage.in_place || !facts.can_vectorize(kAll, other)) continue;
      if (const double saved = transposing_gain(facts, axis, other, count, tiling.lanes); saved > gain) {
        gain = saved;
        tiling.transposed_axis = other;
      }
    }
    const double vector_cost = facts.epilogue_cost(axis, count) - gain + kLoopCost;
    const double cost = vector_cost * static_cast<double>(ceil_div(extent, tiling.lanes).value()) /
                        static_cast<double>(extent);
    if (cost >= least) continue;

    // A loop of a few cheap vectors spends as long counting as working.
    constexpr double kCheap = 5;
    const bool unrolls = tiling.transposed_axis < 0 && vector_cost < kCheap && facts.has_fixed_extent(axis);
    tiling.set_tile(axis, int64_t{tiling.lanes} * (unrolls ? 4 : 1));
    if (tiling.transposed_axis >= 0) tiling.set_tile(tiling.transposed_axis, tiling.lanes);
    least = cost;
    best = tiling;
  }
  return best;
}

}  // namespace onnx2cpp::kernel
