#include <algorithm>
#include <cmath>

#include "compiler/ir/evaluator.h"
#include "compiler/ir/ops.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"

namespace onnx2cpp::passes {
namespace {

using namespace ir;

/// Whether `x` repeats a constant. Unlike `is_known`, it allows repeating along a run-time extent.
bool is_constant(Value x) {
  const auto* view = x.node->as<View>();
  return viewed(*x.node).is<Constant>() &&
         (view == nullptr || std::ranges::all_of(view->map, &Affine::is_static));
}

bool is_finite_constant(Value x) {
  if (!is_constant(x)) return false;
  const Array& values = viewed(*x.node).as<Constant>()->values;
  return with_type(values.type(), [&]<typename T>(T) {
    return std::all_of(values.data<T>(), values.data<T>() + values.size(),
                       [](T each) { return std::isfinite(+each); });
  });
}

/// The operands of `x = variable op constant`, where the operation commutes.
struct Split {
  Value variable, constant;
};

std::optional<Split> split(const Values& operands) {
  if (is_finite_constant(operands[1])) return Split{operands[0], operands[1]};
  if (is_finite_constant(operands[0])) return Split{operands[1], operands[0]};
  return std::nullopt;
}

std::optional<Split> split(const Candidate& candidate, Value x, Op op) {
  if (!x.node->is_map(op) || candidate.is_shared(x)) return std::nullopt;
  return split({x.operand(0), x.operand(1)});
}

/// The product with each term multiplied by factor[position], if its weights can absorb that.
std::optional<Value> scale_terms(const Node& product, Values operands, Value factor, IndexMap position) {
  Builder& builder = *factor.builder;
  Contract contract = *product.as<Contract>();
  const int side = is_known(*operands[1].node) ? 1 : 0;
  const Value weights = operands[side];
  if (!is_known(*weights.node) || weights.type() != product.type || holds_whole_numbers(*weights.node))
    return std::nullopt;
  if (const auto* view = factor.node->as<View>()) {
    position = compose(view->map, position);
    factor = factor.operand(0);
  }

  // The new weights are indexed by those axes of the iteration space that the old ones depend on.
  Shape shape = iteration_space(product);
  for (int i = 0; i < length(shape); ++i) {
    if (uses_axis(contract.maps[side], i)) continue;
    if (uses_axis(position, i)) return std::nullopt;
    shape[i] = 1;
  }
  if (!is_static(shape) || !always_at_most(element_count(shape), element_count(weights.shape())))
    return std::nullopt;
  for (const auto& [tensor, map] : {std::pair(weights, contract.maps[side]), std::pair(factor, position)}) {
    for (int i = 0; i < tensor.rank(); ++i) {
      if (!map[i].stays_within(tensor.dim(i), shape)) return std::nullopt;
    }
  }
  operands[side] = builder.view(weights, shape, contract.maps[side]) * builder.view(factor, shape, position);
  if (!is_finite_constant(operands[side])) return std::nullopt;
  contract.maps[side] = identity_map(shape);
  return builder.add(contract, product.type, product.shape, operands);
}

/// x * factor, if x is a product, with or without a bias, that can absorb the factor.
std::optional<Value> scale_result(const Candidate& candidate, Value x, Value factor) {
  if (candidate.is_shared(x)) return std::nullopt;
  if (x.node->is<Contract>()) {
    // The product keeps its own origin, which names the layer.
    candidate.builder.set_origin(x.node->origin);
    return scale_terms(*x.node, {x.operand(0), x.operand(1)}, factor, identity_map(x.shape()));
  }
  const std::optional<Split> biased = split(candidate, x, Op::Add);
  if (!biased || !biased->variable.node->is<Contract>()) return std::nullopt;
  const Value bias = biased->constant * factor;
  const std::optional<Value> scaled =
      is_finite_constant(bias) ? scale_result(candidate, biased->variable, factor) : std::nullopt;
  return scaled ? std::optional(*scaled + bias) : std::nullopt;
}

std::optional<Value> add_to_bias(const Candidate& candidate, Value x, Value shift) {
  const std::optional<Split> biased = split(candidate, x, Op::Add);
  if (!biased || !biased->variable.node->is<Contract>()) return std::nullopt;
  const Value bias = biased->constant + shift;
  return is_finite_constant(bias) ? std::optional(biased->variable + bias) : std::nullopt;
}

std::optional<Value> fold(const Candidate& candidate) {
  const Node& node = candidate.node;
  const Values& operands = candidate.operands;
  if (!is_float(node.type) && !node.is_map(Op::Add)) return std::nullopt;
  if (const auto* contract = node.as<Contract>()) {
    const std::optional<Split> scaled = split(candidate, operands[0], Op::Mul);
    if (!scaled || !is_known(*operands[1].node)) return std::nullopt;
    return scale_terms(node, {scaled->variable, operands[1]}, scaled->constant, contract->maps[0]);
  }
  if (node.is_map(Op::Mul) || node.is_map(Op::Add)) {
    const std::optional<Split> parts = split(operands);
    if (!parts) return std::nullopt;
    return (node.is_map(Op::Mul) ? scale_result : add_to_bias)(candidate, parts->variable, parts->constant);
  }
  if (operands.size() != 2 || !is_finite_constant(operands[1])) return std::nullopt;
  if (node.is_map(Op::Sub)) return add_to_bias(candidate, operands[0], -operands[1]);
  if (node.is_map(Op::Div)) return scale_result(candidate, operands[0], 1 / operands[1]);
  return std::nullopt;
}

}  // namespace

Graph fold_scales(const Graph& graph) { return rewrite(graph, fold); }

}  // namespace onnx2cpp::passes
