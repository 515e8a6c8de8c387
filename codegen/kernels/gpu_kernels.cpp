#include "codegen/kernels/gpu_kernels.h"

#include <algorithm>

#include "codegen/kernels/loop_nest.h"

namespace onnx2cpp::kernel {
namespace {

/// In a depthwise layer, a work-item that takes several pixels of a row loads each weight and input once.
void tile_pixels(Tiling& tiling, const StageFacts& facts) {
  constexpr int64_t kMostTaps = 5;
  const ir::Stage& stage = facts.stage;
  const int pixels = stage.output_rank - 2;
  if (facts.favors_size || !facts.is_contraction() || pixels < 0 || stage.rank() == stage.output_rank ||
      !facts.has_simple_guards() || !facts.has_fixed_extent(pixels) ||
      facts.varies(stage.formula[stage.reduction()].operands[1], pixels))
    return;
  const int64_t results = element_count({stage.space.begin(), stage.space.begin() + stage.output_rank}).max();
  for (const int64_t count : {4, 2}) {
    if (facts.extent(pixels) % count != 0 || results / count < facts.target.busy_items) continue;
    tiling.set_tile(pixels, count);
    const int taps = stage.rank() - 1;
    tiling.slides = facts.has_fixed_extent(taps) && facts.extent(taps) <= kMostTaps;
    if (tiling.slides) tiling.tile[taps] = facts.extent(taps);
    return;
  }
}

/// The general path: a work-item for each result. Axes along which order matters stay loops.
Launch emit_by_items(Builder& builder, const StageFacts& facts, const std::map<int, Memory>& memory) {
  const ir::Stage& stage = facts.stage;
  Tiling tiling(stage);
  tile_pixels(tiling, facts);
  Shape tiles = stage.space;
  std::vector<int> axes;
  for (int axis = 0; axis < stage.output_rank; ++axis) {
    // Along an axis that only its indices follow, a scatter may store to one element twice.
    if (axis == stage.serial_axis || !stage.output.address.uses(axis)) continue;
    axes.push_back(axis);
    tiles[axis] = floor_div(tiles[axis], tiling.tile[axis]);
  }
  const Dim items = count_of(tiles, axes);
  const Value item = work_item(builder, InLaunch);
  builder.branch(item < builder.index(items), [&] {
    std::vector<Dim> position(stage.rank());
    locate(item, tiles, axes, position);
    std::vector<Span> box;
    for (const Dim& extent : stage.space) box.push_back({0, extent});
    for (const int axis : axes) box[axis] = {position[axis] * tiling.tile[axis], tiling.tile[axis]};
    emit_loop_nest(builder, facts, tiling, memory, box);
  });
  return {items};
}

}  // namespace

Launch emit_for_gpu(Builder& builder, const StageFacts& facts, const std::map<int, Memory>& memory) {
  const ir::Stage& stage = facts.stage;
  if (facts.favors_size || stage.reduction() < 0 || stage.rank() == stage.output_rank ||
      stage.serial_axis >= 0 || !stage.output_lookups.empty())
    return emit_by_items(builder, facts, memory);
  const Tiling scalars(stage);
  const std::vector<Span> box(stage.rank());
  FormulaEmitter formula(builder, facts, scalars, memory, box);
  std::optional<Launch> launch = emit_group_product(builder, facts, formula);
  if (!launch) launch = emit_group_reduction(builder, facts, formula);
  return launch ? *launch : emit_by_items(builder, facts, memory);
}

Value work_item(Builder& builder, WorkItemNumber which) {
  return builder.add(Op::WorkItem, number(Type::Index), {}, which);
}

Value group_memory(Builder& builder, std::string name, Type type, int64_t elements) {
  return builder.add(
      {.op = Op::GroupMemory, .type = pointer(type), .immediate = elements, .name = std::move(name)});
}

Dim count_of(const Shape& space, std::span<const int> axes) {
  Dim count = 1;
  for (const int axis : axes) count *= space[axis];
  return count;
}

Dim as_dim(Value number, const Dim& limit) {
  const std::string symbol = fmt::format("coordinate{}", number.id);
  number.builder->bind(symbol, number);
  return Dim::symbol(symbol, 0, std::max<int64_t>(limit.max() - 1, 0));
}

void locate(Value number, const Shape& space, std::span<const int> axes, std::vector<Dim>& position) {
  for (int i = length(axes) - 1; i >= 0; --i) {
    const Dim& extent = space[axes[i]];
    Value coordinate = number;
    if (i > 0) {
      const Value divisor = number.builder->index(max(extent, 1));
      coordinate = apply(Op::Rem, {number, divisor});
      number = number / divisor;
    }
    position[axes[i]] = as_dim(coordinate, extent);
  }
}

Value and_guard(Builder& builder, Value valid, const ir::Guard& guard, std::span<const Dim> position) {
  const Dim coordinate = guard.coordinate.at(position);
  const auto require = [&](Value holds) { valid = valid ? valid & holds : holds; };
  if (!always_at_most(0, coordinate)) require(builder.index(coordinate) >= 0);
  if (!always_less(coordinate, guard.limit)) {
    const Value index = builder.index(coordinate);
    require(index < builder.index(guard.limit));
  }
  return valid;
}

}  // namespace onnx2cpp::kernel
