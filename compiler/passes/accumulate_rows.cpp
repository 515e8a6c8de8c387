#include "compiler/passes/accumulate_rows.h"

#include <algorithm>

namespace onnx2cpp::passes {
namespace {

using namespace ir;
using Kind = Expression::Kind;

/// The window axis along which the stage sums over the rows of a tensor far larger than its result, or -1.
int summed_rows(const Stage& stage, const std::vector<Buffer>& buffers) {
  constexpr int64_t kLeastShrinking = 8;
  const int sum = stage.reduction();
  if (sum < 0 || stage.formula[sum].op != Op::Add || !stage.guards.empty() || !stage.factors.empty())
    return -1;
  const int64_t bytes = element_count({stage.space.begin(), stage.space.begin() + stage.output_rank}).max() *
                        bytes_of(stage.formula[sum].type);
  for (const Expression& load : std::span(stage.formula).first(sum)) {
    if (load.kind != Kind::Load || !load.location.row ||
        buffers[load.location.buffer].kind != Buffer::Kind::Workspace)
      continue;
    const int rows = load.location.row->rank() - 1;
    if (rows >= stage.output_rank && *load.location.row == axis(rows) && stage.space[rows].min() > 0 &&
        buffers[load.location.buffer].aligned_bytes() >= kLeastShrinking * bytes)
      return rows;
  }
  return -1;
}

void drop_unused_values(Stage& stage) {
  std::vector<bool> used(stage.formula.size());
  used.back() = true;
  for (int i = length(used) - 1; i >= 0; --i) {
    for (const int operand : stage.formula[i].operands) used[operand] = used[operand] || used[i];
  }
  std::vector<Expression> kept;
  std::vector<int> positions;
  for (int i = 0; i < length(used); ++i) {
    positions.push_back(length(kept));
    if (!used[i]) continue;
    for (int& operand : kept.emplace_back(stage.formula[i]).operands) operand = positions[operand];
  }
  stage.formula = std::move(kept);
}

/// The stage's sum over one row at a time, added to `total`, with the rows as its first axis.
Stage running_total(Stage stage, int rows, const Expression& total) {
  const int sum = stage.reduction();
  stage.formula.resize(sum + 1);
  const auto add = [&](Expression value) {
    stage.formula.push_back(std::move(value));
    return length(stage.formula) - 1;
  };
  const int row = add({.kind = Kind::Coordinate, .type = Type::Int32, .coordinate = axis(rows)});
  const int is_first = add({.kind = Kind::Compute,
                            .type = Type::Bool,
                            .op = Op::Equal,
                            .operands = {row, add({.type = Type::Int32, .literal = {Type::Int32, 0}})}});
  const int zero = add({.type = total.type, .literal = {total.type, 0}});
  const int before = add({.kind = Kind::Compute,
                          .type = total.type,
                          .op = Op::Select,
                          .operands = {is_first, zero, add(total)}});
  add({.kind = Kind::Compute, .type = total.type, .op = Op::Add, .operands = {sum, before}});
  drop_unused_values(stage);
  stage.output = total.location;

  Shape space = stage.space;
  std::rotate(space.begin(), space.begin() + rows, space.begin() + rows + 1);
  IndexMap map;
  for (int i = 0; i < stage.rank(); ++i) map.push_back(axis(i == rows ? 0 : i + (i < rows ? 1 : 0)));
  stage.change_space(space, stage.output_rank + 1, map);
  stage.in_place = true;
  stage.serial_axis = 0;
  return stage;
}

}  // namespace

void accumulate_rows(Steps& steps, std::vector<Buffer>& buffers) {
  for (auto step = steps.begin(); step != steps.end(); ++step) {
    auto* stage = std::get_if<Stage>(&step->action);
    const int rows = stage != nullptr ? summed_rows(*stage, buffers) : -1;
    if (rows < 0) continue;
    const Shape shape(stage->space.begin(), stage->space.begin() + stage->output_rank);
    const Expression total{.kind = Kind::Load,
                           .type = stage->formula[stage->reduction()].type,
                           .location = {length(buffers), row_major_address(shape)}};
    buffers.push_back({.type = total.type, .size = element_count(shape)});
    Step partial{running_total(*stage, rows, total)};
    stage->formula[stage->reduction()] = total;
    stage->space = shape;
    drop_unused_values(*stage);
    step = steps.insert(step, std::move(partial));
  }
}

}  // namespace onnx2cpp::passes
