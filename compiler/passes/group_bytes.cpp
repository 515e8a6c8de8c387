#include <algorithm>

#include "compiler/ir/evaluator.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/quantized_values.h"

namespace onnx2cpp::passes {
namespace {

using namespace ir;
using Kind = Expression::Kind;

constexpr int64_t kGroup = 4;

/// The position of the load that only `cast` uses, or -1.
int load_behind(const Stage& stage, int cast, Type type) {
  const Expression& value = stage.formula[cast];
  if (value.kind != Kind::Compute || value.op != Op::Cast) return -1;
  const int load = value.operands[0];
  const auto uses = [&](int position) {
    return std::ranges::count_if(stage.formula, [&](const Expression& each) {
      return std::ranges::count(each.operands, position) > 0;
    });
  };
  const Expression& source = stage.formula[load];
  return source.kind == Kind::Load && source.type == type && source.operands.empty() && uses(load) == 1 &&
                 uses(cast) == 1
             ? load
             : -1;
}

/// The weights as words of four along the last axis, with zeros after its end up to a `multiple` of bytes.
Array as_words(const Array& weights, const Affine& address, std::vector<int64_t> shape, int64_t multiple) {
  const Array rows = copy_strided(weights, address, shape);
  const int64_t row = shape.back();
  shape.back() = ceil_div(row, multiple).value() * multiple / kGroup;
  Array words(Type::Int32, shape);
  for (int64_t i = 0; i < rows.size() / row; ++i) {
    std::ranges::copy(rows.bytes().subspan(i * row, row), words.bytes().begin() + i * shape.back() * kGroup);
  }
  return words;
}

void group(Stage& stage, std::vector<Buffer>& buffers, const Target& target) {
  const int last = stage.rank() - 1;
  if (stage.reduction() < 0 || last < stage.output_rank || !stage.space[last].is_constant()) return;
  Expression& product = stage.formula[stage.reduction()];
  if (product.kind != Kind::Contract || product.type != Type::Int32) return;
  const std::vector<int> loads{
      load_behind(stage, product.operands[0], target.max_lanes == 1 ? Type::Int16 : activation_type(target)),
      load_behind(stage, product.operands[1], Type::Int8)};
  if (std::ranges::min(loads) < 0) return;
  Location& data = stage.formula[loads[0]].location;
  Location& weights = stage.formula[loads[1]].location;

  Shape used = stage.space;
  bool shares_data = false;
  for (int i = 0; i <= last; ++i) {
    used[i] = weights.address.uses(i) ? used[i] : 1;
    shares_data |= i < stage.output_rank && weights.address.uses(i) && !data.address.uses(i);
  }
  const int64_t depth = stage.space[last].value();
  const Buffer& source = buffers[weights.buffer];
  if (source.kind != Buffer::Kind::Constant || !is_static(used) || !weights.address.is_static() ||
      !weights.address.uses(last) || !weights.address.stays_within(source.size, used) ||
      data.address.stride(last) != 1 || depth < (shares_data ? 2 : 4 * kGroup) ||
      std::ranges::any_of(stage.guards, [&](const Guard& guard) { return guard.coordinate.uses(last); })) {
    return;
  }
  // The last word of a row reads on into the next, against zero weights. Only our own memory allows that.
  const bool is_ours =
      buffers[data.buffer].kind == Buffer::Kind::Workspace && !(data.row && data.row->uses(last));
  const int64_t multiple = target.vector_dot_to_scalar && is_ours ? kGroup * target.max_lanes : kGroup;
  if (depth % multiple != 0) {
    if (!is_ours) return;
    buffers[data.buffer].slack_bytes = multiple * bytes_of(buffers[data.buffer].type);
  }

  const Array words = as_words(source.values, weights.address, static_extents(used), multiple);
  // Widening takes a word's even bytes and then its odd ones, which must meet the data's pairs in turn.
  for (int64_t i = 0; target.max_lanes == 1 && i < words.size(); ++i)
    std::swap(words.bytes()[i * kGroup + 1], words.bytes()[i * kGroup + 2]);
  weights = {length(buffers), row_major_address(to_shape(words.shape()))};
  buffers.push_back(
      {.kind = Buffer::Kind::Constant, .type = Type::Int32, .size = words.size(), .values = words});
  data.address = data.address.with_stride(last, kGroup);
  if (data.row) data.row = data.row->with_stride(last, data.row->stride(last) * kGroup);
  stage.space[last] = words.shape().back();
  for (const int load : loads) stage.formula[load].type = Type::Int32;
  product.operands = loads;
  product.multiplies_bytes = true;
}

}  // namespace

void group_bytes(Schedule& schedule, const Target& target) {
  if (target.max_lanes == 1 && !target.dual_multiply) return;
  for_each_stage(schedule.steps, [&](Stage& stage) { group(stage, schedule.buffers, target); });
}

}  // namespace onnx2cpp::passes
