#include <algorithm>

#include "compiler/passes/passes.h"

namespace onnx2cpp::passes {
namespace {

using namespace ir;

/// Whether the load is of a whole vector of words, such as a bias, that does not change within the window.
bool is_per_result(const Stage& stage, const Expression& value, const std::vector<Buffer>& buffers) {
  if (value.kind != Expression::Kind::Load || !value.operands.empty()) return false;
  const Buffer& buffer = buffers[value.location.buffer];
  return buffer.kind == Buffer::Kind::Constant && buffer.type == value.type && bytes_of(value.type) == 4 &&
         value.location.address.rank() <= stage.output_rank && value.location.address.offset() == 0;
}

void join(Stage& stage, std::vector<Buffer>& buffers) {
  std::vector<Expression*> loads;
  for (Expression& value : stage.formula) {
    if (is_per_result(stage, value, buffers) &&
        (loads.empty() ||
         (value.type == loads[0]->type && value.location.address == loads[0]->location.address)))
      loads.push_back(&value);
  }
  if (stage.reduction() < 0 || loads.size() < 2) return;
  int64_t size = 0;
  for (const Expression* load : loads) size += buffers[load->location.buffer].values.size();
  const Array joined(loads[0]->type, {size});
  int64_t done = 0;
  for (Expression* load : loads) {
    const Array& part = buffers[load->location.buffer].values;
    std::ranges::copy(part.bytes(), joined.bytes().begin() + 4 * done);
    load->location = {length(buffers), load->location.address + done};
    done += part.size();
  }
  buffers.push_back({.kind = Buffer::Kind::Constant, .type = joined.type(), .size = size, .values = joined});
}

void widen_weights(Stage& stage, std::vector<Buffer>& buffers) {
  if (stage.reduction() < 0 || stage.formula[stage.reduction()].kind != Expression::Kind::Contract) return;
  const auto widened_load = [&](int k) {
    const Expression& factor = stage.formula[stage.formula[stage.reduction()].operands[k]];
    const bool widens =
        factor.kind == Expression::Kind::Compute && factor.op == Op::Cast && factor.type == Type::Float32;
    Expression* load = widens ? &stage.formula[factor.operands[0]] : nullptr;
    return widens && load->kind == Expression::Kind::Load && load->type == Type::Int8 ? load : nullptr;
  };
  Expression* weights = widened_load(1);
  if (widened_load(0) == nullptr || weights == nullptr || weights == widened_load(0) ||
      buffers[weights->location.buffer].kind != Buffer::Kind::Constant)
    return;
  const Array codes = buffers[weights->location.buffer].values;
  const Array floats(Type::Float32, codes.shape());
  std::copy_n(codes.data<int8_t>(), codes.size(), floats.data<float>());
  weights->type = Type::Float32;
  weights->location.buffer = length(buffers);
  buffers.push_back(
      {.kind = Buffer::Kind::Constant, .type = Type::Float32, .size = floats.size(), .values = floats});
}

}  // namespace

void lay_out_constants(Schedule& schedule) {
  for_each_stage(schedule.steps, [&](Stage& stage) {
    widen_weights(stage, schedule.buffers);
    join(stage, schedule.buffers);
  });
}

}  // namespace onnx2cpp::passes
