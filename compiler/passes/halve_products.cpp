// Products with constant weights in float16. Each 32-bit lane holds two terms, so the generators need no
// other lanes.
#include <algorithm>
#include <set>

#include "compiler/ir/evaluator.h"
#include "compiler/passes/float16.h"
#include "compiler/passes/passes.h"

namespace onnx2cpp::passes {
namespace {

using namespace ir;
using Kind = Expression::Kind;

/// The extents along which the weights vary, and 1 along the others.
Shape space_of_weights(const Stage& stage, const Affine& address) {
  Shape used = stage.space;
  for (int i = 0; i < stage.rank(); ++i) used[i] = address.uses(i) ? used[i] : 1;
  return used;
}

/// The positions of the data and the weights, if the stage is a dense product that can take two terms at a
/// time along `axis`.
std::optional<std::pair<int, int>> factors_along(const Stage& stage, int axis,
                                                 const std::vector<Buffer>& buffers) {
  constexpr int64_t kFewestTerms = 8;
  if (stage.reduction() < 0 || axis < stage.output_rank || !stage.space[axis].is_constant())
    return std::nullopt;
  const Expression& product = stage.formula[stage.reduction()];
  const auto is_plain_load = [&](int position) {
    const auto uses = [&](const Expression& each) { return std::ranges::count(each.operands, position) > 0; };
    return stage.formula[position].kind == Kind::Load && stage.formula[position].operands.empty() &&
           std::ranges::count_if(stage.formula, uses) == 1;
  };
  if (product.kind != Kind::Contract || product.type != Type::Float32 ||
      !std::ranges::all_of(product.operands, is_plain_load) || stage.space[axis].value() % 2 != 0 ||
      stage.space[axis].value() < kFewestTerms ||
      std::ranges::any_of(stage.guards, [&](const Guard& guard) { return guard.coordinate.uses(axis); }))
    return std::nullopt;
  for (const int side : {0, 1}) {
    const Location& data = stage.formula[product.operands[side]].location;
    const Location& weights = stage.formula[product.operands[1 - side]].location;
    const Buffer& source = buffers[weights.buffer];
    const Shape used = space_of_weights(stage, weights.address);
    if (data.address.stride(axis) == 1 &&
        !(data.row && data.row->uses(axis) && buffers[data.buffer].ring_rows > 0) &&
        source.kind == Buffer::Kind::Constant && source.type == Type::Float32 && is_static(used) &&
        weights.address.is_static() && weights.address.uses(axis) &&
        weights.address.stays_within(source.size, used))
      return std::pair(product.operands[side], product.operands[1 - side]);
  }
  return std::nullopt;
}

/// Finds the buffers that a product could read as float16, and those that something needs as they are.
void survey(const Steps& steps, const std::vector<Buffer>& buffers, std::set<int>& wanted,
            std::set<int>& fixed) {
  for (const Step& step : steps) {
    if (const auto* loop = std::get_if<LoopStep>(&step.action)) survey(loop->body, buffers, wanted, fixed);
    if (const auto* choice = std::get_if<IfStep>(&step.action)) {
      for (const Steps& branch : choice->branches) survey(branch, buffers, wanted, fixed);
    }
    const auto* stage = std::get_if<Stage>(&step.action);
    if (stage == nullptr || stage->in_place || !stage->output_lookups.empty()) {
      for (const int id : buffers_of(step, false)) fixed.insert(id);
      continue;
    }
    for (const Expression& value : stage->formula) {
      if (value.kind == Kind::Load && !value.operands.empty()) fixed.insert(value.location.buffer);
    }
    for (int axis = stage->output_rank; axis < stage->rank(); ++axis) {
      if (const auto factors = factors_along(*stage, axis, buffers))
        wanted.insert(stage->formula[factors->first].location.buffer);
    }
  }
}

void pair_terms(Stage& stage, std::vector<Buffer>& buffers) {
  const int last = stage.rank() - 1;
  const std::optional<std::pair<int, int>> factors = factors_along(stage, last, buffers);
  if (!factors) return;
  Expression& data = stage.formula[factors->first];
  Expression& weights = stage.formula[factors->second];
  if (buffers[data.location.buffer].type != Type::UInt16) return;
  std::vector<int64_t> shape = static_extents(space_of_weights(stage, weights.location.address));
  const std::optional<Array> halves =
      to_float16(copy_strided(buffers[weights.location.buffer].values, weights.location.address, shape), 0);
  if (!halves) return;
  stage.space[last] = shape.back() /= 2;
  const Array words(Type::Int32, shape);
  std::ranges::copy(halves->bytes(), words.bytes().begin());
  weights.location = {length(buffers), row_major_address(to_shape(shape))};
  buffers.push_back(
      {.kind = Buffer::Kind::Constant, .type = Type::Int32, .size = words.size(), .values = words});
  data.location.address = data.location.address.with_stride(last, 2);
  data.type = weights.type = Type::Int32;
}

}  // namespace

void halve_operands(Schedule& schedule) {
  std::set<int> wanted;
  std::set<int> fixed;
  survey(schedule.steps, schedule.buffers, wanted, fixed);
  for (const int id : wanted) {
    Buffer& buffer = schedule.buffers[id];
    if (buffer.kind != Buffer::Kind::Workspace || fixed.contains(id)) continue;
    buffer.type = Type::UInt16;
    buffer.slack_bytes = kAlignment;  // Vector loads of halves are always whole.
  }
}

void halve_products(Schedule& schedule) {
  for_each_stage(schedule.steps, [&](Stage& stage) { pair_terms(stage, schedule.buffers); });
}

}  // namespace onnx2cpp::passes
