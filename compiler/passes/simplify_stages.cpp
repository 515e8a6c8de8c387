#include <algorithm>

#include "compiler/ir/evaluator.h"
#include "compiler/passes/passes.h"

namespace onnx2cpp::passes {
namespace {

using namespace ir;

bool loads_constant(const Expression& value, const std::vector<Buffer>& buffers) {
  return value.kind == Expression::Kind::Load &&
         buffers[value.location.buffer].kind == Buffer::Kind::Constant;
}

/// Drops axes of extent 1, and sorts the output axes as the result lies and the window's as the data does.
void sort_axes(Stage& stage, const std::vector<Buffer>& buffers) {
  const auto stride = [&](int i) {
    int64_t longest = std::abs(stage.output.address.stride(i).max());
    for (const Expression& value : stage.formula) {
      if (i >= stage.output_rank && !loads_constant(value, buffers)) {
        longest = std::max(longest, std::abs(value.location.address.stride(i).max()));
      }
    }
    return longest;
  };
  std::vector<int> order = natural_order(stage.rank());
  std::erase_if(order, [&](int i) { return stage.space[i] == 1; });
  std::ranges::stable_sort(order, {}, [&](int i) { return std::pair(i >= stage.output_rank, -stride(i)); });

  Shape space;
  IndexMap map(stage.rank());
  int output_rank = 0;
  for (const int i : order) {
    map[i] = axis(length(space));
    space.push_back(stage.space[i]);
    if (i < stage.output_rank) ++output_rank;
  }
  stage.change_space(space, output_rank, map);
}

/// Gives each constant operand a copy that holds just what the stage reads, with its axes in `order`.
void repack_constants(Stage& stage, std::vector<Buffer>& buffers, const std::vector<int>& order) {
  for (Expression& value : stage.formula) {
    const Affine address = value.location.address;
    if (!loads_constant(value, buffers) || !value.operands.empty() || !address.is_static()) continue;
    const Array source = buffers[value.location.buffer].values;
    Shape shape = stage.space;
    for (int i = 0; i < stage.rank(); ++i) {
      if (!address.uses(i)) shape[i] = 1;
    }
    if (!is_static(shape) || element_count(shape).value() > source.size() ||
        !address.stays_within(source.size(), shape)) {
      continue;
    }
    Affine ordered = address.offset();
    Shape ordered_shape;
    for (const int i : order) {
      ordered = ordered.with_stride(length(ordered_shape), address.stride(i));
      ordered_shape.push_back(shape[i]);
    }
    value.location = {length(buffers), dense_address(shape, order)};
    buffers.push_back({.kind = Buffer::Kind::Constant,
                       .type = value.type,
                       .size = element_count(shape),
                       .values = copy_strided(source, ordered, static_extents(ordered_shape))});
  }
}

void join_axes(Stage& stage, const std::vector<Buffer>& buffers) {
  for (int outer = stage.rank() - 2; outer >= 0; --outer) {
    const int inner = outer + 1;
    const auto runs_on = [&](const Affine& affine) {
      return affine.stride(outer) == affine.stride(inner) * stage.space[inner];
    };
    std::vector<Affine> affines = stage.affines();
    if (stage.output.row) affines.push_back(*stage.output.row);
    for (const Expression& value : stage.formula) {
      if (value.location.row && !loads_constant(value, buffers)) affines.push_back(*value.location.row);
    }
    const bool holds_rows = stage.rows && (stage.rows->axis == outer || stage.rows->axis == inner);
    if (inner == stage.output_rank || holds_rows || !std::ranges::all_of(affines, runs_on)) continue;

    Shape space = stage.space;
    space[inner] *= space[outer];
    space.erase(space.begin() + outer);
    IndexMap map;
    for (int i = 0; i < stage.rank(); ++i) map.push_back(i == outer ? Affine() : axis(i > outer ? i - 1 : i));
    stage.change_space(space, stage.output_rank - (outer < stage.output_rank ? 1 : 0), map);
  }
}

}  // namespace

void simplify_stages(Schedule& schedule) {
  const auto forget_unused_row = [&](Location& location) {
    if (location.buffer >= 0 && schedule.buffers[location.buffer].ring_rows == 0) location.row.reset();
  };
  for_each_stage(schedule.steps, [&](Stage& stage) {
    const auto forget_unused_rows = [&] {
      forget_unused_row(stage.output);
      for (Expression& value : stage.formula) forget_unused_row(value.location);
    };
    // Which axes are joined decides the order of sums, and that must not depend on which buffers are rings.
    if (!stage.rows) forget_unused_rows();
    sort_axes(stage, schedule.buffers);
    repack_constants(stage, schedule.buffers, natural_order(stage.rank()));
    if (stage.serial_axis < 0) join_axes(stage, schedule.buffers);
    forget_unused_rows();
  });
}

void put_columns_last(Schedule& schedule) {
  for_each_stage(schedule.steps, [&](Stage& stage) {
    if (stage.output_rank == 0 || stage.output_rank == stage.rank()) return;
    std::vector<int> order = natural_order(stage.rank());
    std::rotate(order.begin() + stage.output_rank - 1, order.begin() + stage.output_rank, order.end());
    repack_constants(stage, schedule.buffers, order);
  });
}

}  // namespace onnx2cpp::passes
