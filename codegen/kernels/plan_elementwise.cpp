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

/// Where each instruction counts, the innermost loops are unrolled until their own counting matters little.
void unroll_innermost(Tiling& tiling, const StageFacts& facts) {
  constexpr double kEnoughWork = 20;
  if (tiling.transposed_axis >= 0 || tiling.interleaved_axis >= 0 || facts.stage.in_place) return;
  double work = facts.epilogue_cost(-1, 1);
  for (int axis = facts.stage.rank() - 1;
       axis >= 0 && facts.has_fixed_extent(axis) && 2 * work <= kEnoughWork; --axis) {
    const int64_t lanes = axis == tiling.lane_axis ? tiling.lanes : 1;
    const int64_t steps = ceil_div(facts.extent(axis), lanes).value();
    const int64_t copies = std::min(steps, static_cast<int64_t>(kEnoughWork / work));
    tiling.set_tile(
        axis,
        lanes *
            (copies == steps ? steps : static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(copies)))));
    if (copies < steps) break;
    work *= static_cast<double>(steps);
  }
}

/// The short axis whose results lie between those along `axis`, as a channel shuffle's do, or -1.
int interleaving_axis(const StageFacts& facts, int axis) {
  const ir::Stage& stage = facts.stage;
  const int last = stage.rank() - 1;
  const bool fits =
      axis != last && !stage.in_place && facts.has_fixed_extent(last) &&
      (facts.extent(last) == 2 || facts.extent(last) == 4) && stage.output.address.stride(last) == 1 &&
      stage.output.address.stride(axis) == facts.extent(last) && stage.formula.back().type != Type::Bool;
  return fits ? last : -1;
}

}  // namespace

Tiling plan_elementwise(const StageFacts& facts) {
  const ir::Stage& stage = facts.stage;
  Tiling best(stage);
  double least = facts.epilogue_cost(-1, 1) + kLoopCost;
  // Arithmetic on indices runs on twice as many units as that on floats.
  if (std::ranges::any_of(facts.loads(kAll), [&](int load) { return !stage.formula[load].operands.empty(); }))
    least -= facts.compute_cost(kAll) * 0.6;
  for (int axis = stage.rank() - 1; axis >= 0; --axis) {
    if (!facts.can_vectorize(kAll, axis)) continue;
    Tiling tiling(stage);
    tiling.lanes = facts.target.max_lanes;
    tiling.min_lanes = facts.target.min_lanes;
    tiling.lane_axis = tiling.column_axis = axis;
    tiling.masks_remainder = facts.can_mask(kAll, axis);
    const int64_t extent = facts.extent(axis);
    const int64_t count = std::min<int64_t>(extent, tiling.lanes);

    // A load cannot take its value from a masked store that is still under way.
    if (stage.serial_axis >= 0 && extent < tiling.min_lanes) continue;

    double gain = 0;
    for (int other = 0; other < stage.rank(); ++other) {
      if (other == axis || stage.in_place || !facts.can_vectorize(kAll, other)) continue;
      if (const double saved = transposing_gain(facts, axis, other, count, tiling.lanes); saved > gain) {
        gain = saved;
        tiling.transposed_axis = other;
      }
    }
    if (const int other = interleaving_axis(facts, axis); other >= 0 && tiling.transposed_axis < 0) {
      tiling.interleaved_axis = other;
      tiling.masks_remainder = false;
      tiling.set_tile(other, facts.extent(other));
      gain = StageFacts::access_cost(facts.extent(other), count, true) - 1 - std::log2(facts.extent(other));
    }
    const double vector_cost = facts.epilogue_cost(axis, count) - gain + kLoopCost;
    const double cost = vector_cost * static_cast<double>(ceil_div(extent, tiling.lanes).value()) /
                        static_cast<double>(extent);
    if (cost >= least) continue;

    // A loop of a few cheap vectors spends as long counting as working.
    constexpr double kCheap = 5;
    const bool unrolls = tiling.transposed_axis < 0 && vector_cost < kCheap && facts.has_fixed_extent(axis) &&
                         !facts.favors_size;
    tiling.set_tile(axis, int64_t{tiling.lanes} * (unrolls ? 4 : 1));
    if (tiling.transposed_axis >= 0) tiling.set_tile(tiling.transposed_axis, tiling.lanes);
    least = cost;
    best = tiling;
  }
  if (facts.target.is_microcontroller() && !facts.favors_size) unroll_innermost(best, facts);
  return best;
}

}  // namespace onnx2cpp::kernel
