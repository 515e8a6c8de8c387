#include <algorithm>
#include <cmath>

#include "compiler/ir/evaluator.h"
#include "compiler/ir/ops.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"

namespace onnx2cpp::passes {
namespace {

using namespace ir;

/// Weight decay leaves dead channels with subnormal weights, and x86 CPUs take a hundred times longer over
/// each. Beside weights of ordinary size, they are far below the rounding error.
std::optional<Value> without_subnormals(Value weights) {
  constexpr float kOrdinary = 1e-12F;
  const auto* constant = viewed(*weights.node).as<Constant>();
  if (constant == nullptr || weights.type() != Type::Float32) return std::nullopt;
  const std::span values(constant->values.data<float>(), constant->values.size());
  const auto is_subnormal = [](float x) { return std::fpclassify(x) == FP_SUBNORMAL; };
  if (std::ranges::none_of(values, is_subnormal) ||
      std::ranges::none_of(values, [](float x) { return std::abs(x) > kOrdinary; }))
    return std::nullopt;
  const Array flushed(Type::Float32, constant->values.shape());
  std::ranges::replace_copy_if(values, flushed.data<float>(), is_subnormal, 0.0F);
  const Value source = weights.builder->constant(flushed);
  return weights.node->is<View>()
             ? weights.builder->view(source, weights.shape(), weights.node->as<View>()->map)
             : source;
}

/// Whether the value already depends on how a function or a sum of float products was rounded, so that
/// nothing can rely on its last bit.
bool is_approximate(const Node& node, int depth = 6) {
  if (node.is<Contract>())
    return std::ranges::all_of(
        node.operands, [](const Node* each) { return is_float(each->type) && !holds_whole_numbers(*each); });
  if (node.is_map(Op::Exp) || node.is_map(Op::Tanh) || node.is_map(Op::Erf) || node.is_map(Op::Sigmoid))
    return true;
  if (depth == 0 || !is_float(node.type) || !node.is<Map, View, Merge>() || node.is_map(Op::Floor) ||
      node.is_map(Op::Ceil) || node.is_map(Op::Round))
    return false;
  return std::ranges::any_of(node.operands,
                             [&](const Node* each) { return is_approximate(*each, depth - 1); });
}

/// A Softmax subtracts the greatest, so each power is at most 1, and their sum at least that.
bool is_softmax(Value powers, Value sum) {
  const Node& source = viewed(*sum.node);
  return powers.node->is_map(Op::Exp) && source.is<Reduce>() && source.operands[0] == powers.node &&
         powers.operand(0).node->is_map(Op::Sub) && viewed(*powers.operand(0).operand(1).node).is<Reduce>();
}

/// Whether 1 / divisor cannot overflow where the quotient does not.
bool has_reciprocal(Value x, Value divisor) {
  const Node& source = viewed(*divisor.node);
  if (const std::optional<Scalar> value = uniform_value(source))
    return std::abs(value->as_double()) > 1e-30 && std::abs(value->as_double()) < 1e30;
  return is_softmax(x, divisor) || source.is_map(Op::Sqrt);
}

/// Whether it is the root of something plus an epsilon, as a norm's divisor is.
bool is_deviation(const Node& divisor) {
  return divisor.is_map(Op::Sqrt) && divisor.operands[0]->is_map(Op::Add) &&
         uniform_value(*divisor.operands[0]->operands[1]);
}

std::optional<Value> multiply_by_reciprocal(Value x, Value divisor) {
  const bool repeats =
      always_less(element_count(viewed(*divisor.node).shape).max(), element_count(x.shape()).max());
  if (x.type() != Type::Float32 || !repeats || !has_reciprocal(x, divisor) ||
      !(is_approximate(*x.node) || is_deviation(viewed(*divisor.node))))
    return std::nullopt;
  return x * (1 / divisor);
}

/// The comparison that `x` is the 1 or 0 of.
std::optional<Value> as_indicator(Value x) {
  const auto is = [&](int k, double number) {
    return uniform_value(*x.operand(k).node) == Scalar::from_double(x.type(), number);
  };
  const bool indicates = x.node->is_map(Op::Cast) || (x.node->is_map(Op::Select) && is(1, 1) && is(2, 0));
  if (!indicates) return std::nullopt;
  return x.operand(0).node->is_map(Op::Equal) ? std::optional(x.operand(0)) : as_indicator(x.operand(0));
}

/// A product with one-hot vectors picks rows of the weights.
std::optional<Value> pick_rows(const Candidate& candidate, const Contract& contract) {
  const Node& node = candidate.node;
  Builder& builder = candidate.builder;
  const Value weights = candidate.operands[1];
  const std::optional<Value> test = as_indicator(candidate.operands[0]);
  if (!test || contract.window.size() != 1 || !is_known(*weights.node) || weights.type() != node.type)
    return std::nullopt;
  const Shape space = iteration_space(node);
  IndexMap map = contract.maps[1];
  const auto rows = std::ranges::find(map, axis(node.rank()));
  if (rows == map.end()) return std::nullopt;
  *rows = 0;
  for (const int k : {0, 1}) {
    for (int i = 0; i < candidate.operands[k].rank(); ++i) {
      if (!contract.maps[k][i].stays_within(candidate.operands[k].dim(i), space)) return std::nullopt;
    }
  }
  const auto is_finite = [](double x) { return std::isfinite(x); };
  if (uses_axis(map, node.rank()) ||
      !std::ranges::all_of(known_values(*weights.node).to_doubles(), is_finite))
    return std::nullopt;

  for (const int side : {0, 1}) {
    const Value keys = builder.view(test->operand(side), space, contract.maps[0]);
    const Value numbers = builder.view(test->operand(1 - side), space, contract.maps[0]);
    const auto* repeated = keys.node->as<View>();
    const auto* listed = numbers.node->as<View>();
    if (repeated == nullptr || listed == nullptr || uses_axis(repeated->map, node.rank())) continue;
    IndexMap along(space.size());
    along.back() = axis(0);
    const std::optional<Array> list = known_array(builder.view(numbers, contract.window, along));
    bool counts = list.has_value();
    for (int i = 0; i < node.rank(); ++i) counts = counts && !uses_axis(listed->map, i);
    for (int64_t i = 0; counts && i < list->size(); ++i)
      counts = list->at(i).as_double() == static_cast<double>(i);
    if (!counts) continue;
    const Value key = builder.view(keys.operand(0), node.shape, repeated->map);
    const Value index = clip(cast(key, Type::Int32), 0, list->size() - 1);
    const Value row = builder.gather(weights, map, {static_cast<int>(rows - map.begin())}, {index});
    return select(equal(cast(index, key.type()), key), row, 0);
  }
  return std::nullopt;
}

/// Attention divides its few results by Softmax's sums, rather than its many scores.
std::optional<Value> normalize_last(const Candidate& candidate, const Contract& contract) {
  const Node& node = candidate.node;
  const Value scores = candidate.operands[0];
  if (!scores.node->is_map(Op::Mul) || candidate.is_shared(scores) || !scores.operand(1).node->is<View>())
    return std::nullopt;
  const Value reciprocal = scores.operand(1).operand(0);
  const IndexMap map = compose(scores.operand(1).node->as<View>()->map, contract.maps[0]);
  const auto is_per_result = [&](const Affine& coordinate, const Dim& extent) {
    return coordinate.rank() <= node.rank() && coordinate.stays_within(extent, node.shape);
  };
  if (!reciprocal.node->is_map(Op::Div) ||
      uniform_value(*reciprocal.operand(0).node) != Scalar::from_double(node.type, 1) ||
      !is_softmax(scores.operand(0), reciprocal.operand(1)) ||
      !std::ranges::equal(map, reciprocal.shape(), is_per_result))
    return std::nullopt;
  return candidate.builder.add(contract, node.type, node.shape, {scores.operand(0), candidate.operands[1]}) *
         candidate.builder.view(reciprocal, node.shape, map);
}

std::optional<Value> cheapen(const Candidate& candidate) {
  const Node& node = candidate.node;
  Values operands = candidate.operands;
  if (node.is_map(Op::Div)) return multiply_by_reciprocal(operands[0], operands[1]);
  const bool is_bias = node.is_map(Op::Add) && operands[0].node->is<Contract>();
  if (!node.is<Contract>() && !is_bias) return std::nullopt;
  if (const auto* contract = node.as<Contract>()) {
    for (const auto rule : {pick_rows, normalize_last}) {
      if (const std::optional<Value> cheaper = rule(candidate, *contract)) return cheaper;
    }
  }
  for (Value& operand : operands) operand = without_subnormals(operand).value_or(operand);
  return candidate.builder.add(node.primitive, node.type, node.shape, operands);
}

}  // namespace

Graph cheapen_arithmetic(const Graph& graph) { return rewrite(graph, cheapen); }

}  // namespace onnx2cpp::passes
