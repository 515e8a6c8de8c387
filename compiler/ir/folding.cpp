#include "compiler/ir/folding.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "compiler/ir/evaluator.h"

namespace onnx2cpp::ir {
namespace {

using Dims = std::vector<Dim>;

constexpr int64_t kMostExtents = 64;
/// A folded result may have this many elements, or twice as many as its operands store.
constexpr int64_t kFreeElements = int64_t{1} << 16;
constexpr int64_t kMostFoldedSteps = int64_t{1} << 28;

bool is_small(const Shape& shape) { return is_static(shape) && element_count(shape).value() <= kMostExtents; }

bool has_static_indexing(const Node& node) {
  const auto is_fixed = [](const IndexMap& map) { return std::ranges::all_of(map, &Affine::is_static); };
  return is_static(iteration_space(node)) &&
         std::visit(Overloaded{
                        [&](const Contract& p) { return std::ranges::all_of(p.maps, is_fixed); },
                        [&](const auto& p) {
                          if constexpr (requires { p.map; }) return is_fixed(p.map);
                          return true;
                        },
                    },
                    node.primitive);
}

/// Whether `type` holds every value of `dim` exactly.
bool holds(Type type, const Dim& dim) {
  constexpr int64_t kExactInFloat = int64_t{1} << 24;
  if (is_float(type)) return dim.min() >= -kExactInFloat && dim.max() <= kExactInFloat;
  return Scalar::from_int(type, dim.min()).as_int() == dim.min() &&
         Scalar::from_int(type, dim.max()).as_int() == dim.max() && (!is_unsigned(type) || dim.min() >= 0);
}

/// Truth values are the Dims 0 and 1, so that they select by multiplying.
Dim is_positive(const Dim& x) { return clamp(x, 0, 1); }
Dim is_nonzero(const Dim& x) { return is_positive(max(x, -x)); }

std::optional<Dim> compute_on_dims(Op op, Type type, const Dims& operands) {
  const Dim& a = operands.front();
  const Dim& b = operands.back();
  if (op == Op::Select && a.is_constant()) return operands[a != 0 ? 1 : 2];
  if (op == Op::Min) return min(a, b);
  if (op == Op::Max) return max(a, b);
  if (op == Op::Cast && type != Type::Bool) return a;
  // Tensors wrap where Dims would overflow, so large numbers are left to run time.
  if (!std::ranges::all_of(operands, [](const Dim& x) { return holds(Type::Int32, x); })) return std::nullopt;
  const bool divides_plainly = !is_float(type) && a.min() >= 0 && b.min() > 0;
  switch (op) {
    case Op::Neg: return -a;
    case Op::Abs: return max(a, -a);
    case Op::Floor:
    case Op::Ceil:
    case Op::Round: return a;
    case Op::Cast: return is_nonzero(a);
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return a * b;
    case Op::Div:
      if (divides_plainly) return floor_div(a, b);
      return b.min() > 0 ? exact_div(a, b) : std::nullopt;
    case Op::Rem: return divides_plainly ? std::optional(modulo(a, b)) : std::nullopt;
    case Op::Equal: return 1 - is_nonzero(a - b);
    case Op::Less: return is_positive(b - a);
    case Op::LessEqual: return is_positive(b - a + 1);
    case Op::Select: return b + a * (operands[1] - b);
    default: break;
  }
  if (type != Type::Bool) return std::nullopt;
  if (op == Op::Not) return 1 - a;
  if (op == Op::And) return min(a, b);
  return op == Op::Or ? max(a, b) : is_nonzero(a - b);
}

/// Follows the elements through a primitive that only moves them, by running it on their positions.
std::optional<Dims> move_dims(const Node& node, const std::vector<Dims>& operands) {
  Dims pool;
  std::vector<Array> positions;
  for (size_t k = 0; k < operands.size(); ++k) {
    if (node.is<Gather>() && k > 0) {
      if (!is_known(*node.operands[k])) return std::nullopt;
      positions.push_back(known_values(*node.operands[k]));
      continue;
    }
    const Array& numbers = positions.emplace_back(Type::Int64, static_extents(node.operands[k]->shape));
    std::iota(numbers.data<int64_t>(), numbers.data<int64_t>() + numbers.size(), length(pool));
    pool.insert(pool.end(), operands[k].begin(), operands[k].end());
  }
  Dims result;
  for (const int64_t position :
       evaluate(node.primitive, Type::Int64, static_extents(node.shape), positions).to_ints()) {
    result.push_back(pool[position]);
  }
  return result;
}

}  // namespace

std::optional<std::vector<Dim>> dims_of(const Node& node) {
  if (const auto* extents = node.as<Extents>()) return extents->values;
  if (!is_known(node) || !is_small(node.shape)) return std::nullopt;
  const Array values = known_values(node);
  Dims dims;
  for (int64_t i = 0; i < values.size(); ++i) {
    const Scalar value = values.at(i);
    if (Scalar::from_int(node.type, value.as_int()) != value || !holds(node.type, value.as_int()))
      return std::nullopt;
    dims.emplace_back(value.as_int());
  }
  return dims;
}

std::optional<Array> fold_constants(const Node& node) {
  if (!node.is<Merge, Concat, Map, Reduce, Contract, Gather, Scatter, Prefix>() || !has_static_indexing(node))
    return std::nullopt;
  int64_t stored = 0;
  for (const Node* operand : node.operands) {
    if (!is_known(*operand)) return std::nullopt;
    if (viewed(*operand).is<Constant>()) stored += element_count(viewed(*operand).shape).value();
  }
  if (element_count(node.shape).value() > std::max(kFreeElements, 2 * stored) ||
      element_count(iteration_space(node)).value() > std::max(kMostFoldedSteps, stored)) {
    return std::nullopt;
  }
  std::vector<Array> operands;
  for (const Node* operand : node.operands) operands.push_back(known_values(*operand));
  return evaluate(node.primitive, node.type, static_extents(node.shape), operands);
}

std::optional<std::vector<Dim>> fold_extents(const Node& node) {
  if (!node.is<View, Merge, Concat, Gather, Map, Reduce>() ||
      std::ranges::none_of(node.operands, &Node::is<Extents>) || !is_small(node.shape) ||
      !has_static_indexing(node)) {
    return std::nullopt;
  }
  std::vector<Dims> operands;
  for (const Node* operand : node.operands) {
    std::optional<Dims> dims = dims_of(*operand);
    if (!dims) return std::nullopt;
    operands.push_back(std::move(*dims));
  }
  const auto compute = [&](Op op, const Dims& elements) {
    const std::optional<Dim> value = compute_on_dims(op, node.type, elements);
    return value && holds(node.type, *value) ? value : std::nullopt;
  };

  if (const auto* map = node.as<Map>()) {
    Dims result;
    for (size_t i = 0; i < operands[0].size(); ++i) {
      Dims elements;
      for (const Dims& operand : operands) elements.push_back(operand[i]);
      const std::optional<Dim> value = compute(map->op, elements);
      if (!value) return std::nullopt;
      result.push_back(*value);
    }
    return result;
  }
  if (const auto* reduce = node.as<Reduce>()) {
    const Node& operand = *node.operands[0];
    const bool takes_all =
        element_count(node.shape) == 1 && element_count(reduce->window) == element_count(operand.shape);
    for (int i = 0; i < operand.rank(); ++i) {
      if (!takes_all || !reduce->map[i].stays_within(operand.shape[i], iteration_space(node)))
        return std::nullopt;
    }
    std::optional<Dim> total = operands[0][0];
    for (size_t i = 1; total && i < operands[0].size(); ++i)
      total = compute(reduce->combine, {*total, operands[0][i]});
    return total ? std::optional(Dims{*total}) : std::nullopt;
  }
  return move_dims(node, operands);
}

}  // namespace onnx2cpp::ir
