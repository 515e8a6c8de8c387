// The part of the builder that checks each primitive and puts it in canonical form.
#include "compiler/ir/builder.h"

#include <algorithm>
#include <limits>

#include "compiler/ir/evaluator.h"
#include "compiler/ir/folding.h"
#include "compiler/ir/ops.h"
#include "compiler/ir/scope.h"

namespace onnx2cpp::ir {
namespace {

bool is_empty(const Shape& shape) { return std::ranges::count(shape, Dim(0)) > 0; }

bool is_uniform(const Array& values) {
  const auto bytes = values.bytes();
  const auto width = static_cast<size_t>(bytes_of(values.type()));
  return values.size() > 0 && std::memcmp(bytes.data(), bytes.data() + width, bytes.size() - width) == 0;
}

void require_same_type(Value a, Value b) {
  if (a.type() != b.type())
    fail("operands of types {} and {} are mixed", name_of(a.type()), name_of(b.type()));
}

/// The operation that combines elements of `type` as `op` does.
Op for_type(Op op, Type type) {
  if (type == Type::Bool && (op == Op::Min || op == Op::Mul)) return Op::And;
  if (type == Type::Bool && (op == Op::Max || op == Op::Add)) return Op::Or;
  if (!accepts(op, type)) fail("{} is not defined on {}", name_of(op), name_of(type));
  return op;
}

/// The operand that `op` leaves unchanged, as in x * 1.
std::optional<Value> unchanged_operand(Op op, const Values& operands) {
  const auto holds = [&](int position, double number) {
    const std::optional<Scalar> value = uniform_value(*operands[position].node);
    return value && value->as_double() == number;
  };
  if (op == Op::Select && (holds(0, 0) || holds(0, 1))) return operands[holds(0, 1) ? 1 : 2];
  if (op != Op::Add && op != Op::Sub && op != Op::Mul && op != Op::Div) return std::nullopt;
  const double neutral = op == Op::Add || op == Op::Sub ? 0 : 1;
  if (holds(1, neutral)) return operands[0];
  if ((op == Op::Add || op == Op::Mul) && holds(0, neutral)) return operands[1];
  return std::nullopt;
}

/// The shape with 1 on each axis along which all the operands only repeat.
Shape varying_shape(const Values& operands) {
  Shape shape = operands[0].shape();
  for (int i = 0; i < length(shape); ++i) {
    const auto repeats = [&](Value x) {
      return x.node->is<View>() && !uses_axis(x.node->as<View>()->map, i);
    };
    if (std::ranges::all_of(operands, repeats)) shape[i] = 1;
  }
  return shape;
}

}  // namespace

const Dim& Value::dim(int axis) const { return shape()[normalize_axis(axis, rank())]; }

Value Builder::constant(Array values) {
  const Type type = values.type();
  const Shape shape = to_shape(values.shape());
  if (!shape.empty() && is_uniform(values)) return filled(values.at(0), shape);
  return emit(Constant{std::move(values)}, type, shape, {});
}

Value Builder::pin(Value x) {
  constexpr int64_t kFewest = 5;
  if (bytes_of(x.type()) > 1 || !is_known(*x.node) || element_count(viewed(*x.node).shape).value() < kFewest)
    return x;
  return emit(Constant{known_values(*x.node), true}, x.type(), x.shape(), {});
}

Value Builder::filled(Scalar value, const Shape& shape) {
  const Value scalar = constant(value);
  return shape.empty() ? scalar : emit(View{}, value.type, shape, {scalar});
}

Value Builder::extents(std::vector<Dim> values, const std::vector<int64_t>& shape, Type type) {
  if (is_static(values)) return constant(Array::from_ints(type, shape, static_extents(values)));
  return emit(Extents{std::move(values)}, type, to_shape(shape), {});
}

Value Builder::index(const Dim& extent) {
  return extent == 1 ? filled({Type::Int64, 0}, {1}) : emit(Index{}, Type::Int64, {extent}, {});
}

Value Builder::view(Value x, Shape shape, IndexMap map) {
  ensure(length(map) == x.rank(), "a view's map does not match its operand");
  for (const Dim& extent : shape) require_at_most(0, extent, "an extent must not be negative");
  if (is_empty(shape) || is_empty(x.shape())) return filled({x.type(), 0}, shape);
  map = without_unit_axes(map, shape);
  if (const auto* inner = x.node->as<View>())
    return view(x.operand(0), std::move(shape), compose(inner->map, map));
  if (shape == x.shape() && map == identity_map(shape)) return x;
  if (const auto* constant = x.node->as<Constant>()) {
    const Affine address = row_major_address(x.shape()).through(map);
    if (address.rank() == 0 && address.is_static())
      return filled(constant->values.at(address.offset().value()), shape);
  }
  return emit(View{std::move(map)}, x.type(), std::move(shape), {x});
}

Value Builder::merge(Value x, const std::vector<int>& group_sizes) {
  Shape shape;
  IndexMap joined;  // Positions in x, for a group whose elements are evenly spaced: all in its last axis.
  for (const int size : group_sizes) {
    const auto first = x.shape().begin() + length(joined);
    joined.resize(joined.size() + size);
    joined.back() = axis(length(shape));
    shape.push_back(element_count({first, first + size}));
  }
  if (length(shape) == x.rank()) return x;
  Node merged{Merge{group_sizes}, {x.node}, x.type(), shape};
  if (const auto* inner = x.node->as<View>()) {
    const IndexMap direct = compose(inner->map, joined);
    if (compose(direct, split_map(merged)) == inner->map) return view(x.operand(0), shape, direct);
  }
  return emit(std::move(merged.primitive), x.type(), shape, {x});
}

Value Builder::reshape(Value x, const Shape& shape) {
  if (x.shape() == shape) return x;
  for (const Dim& extent : shape) require_at_most(0, extent, "an extent must not be negative");
  const Dim size = element_count(x.shape());
  if (size != element_count(shape)) {
    require_equal(size, element_count(shape),
                  "reshaping " + to_string(x.shape()) + " to " + to_string(shape) + " must keep the size");
  }
  if (size == 0) return filled({x.type(), 0}, shape);
  while (only_reshapes(*x.node)) x = x.operand(0);
  if (x.node->is<Constant>() && is_known(*x.node) && is_static(shape)) {
    return constant(x.node->as<Constant>()->values.reshaped(static_extents(shape)));
  }

  // Cut both shapes wherever the axes so far hold equally many elements. Each group of the operand's
  // axes is merged into one, which a view then splits.
  const Shape& from = x.shape();
  std::vector<int> group_sizes;
  IndexMap split;
  int next = 0;
  for (int i = 0; i < x.rank();) {
    const int first = i;
    Dim have = from[i++];
    Dim want = 1;
    Affine coordinate;
    while (have != want && (i < x.rank() || next < length(shape))) {
      if (next < length(shape) && (i == x.rank() || exact_div(have, want))) {
        coordinate = coordinate * shape[next] + axis(next);
        want *= shape[next++];
      } else {
        have *= from[i++];
      }
    }
    group_sizes.push_back(i - first);
    split.push_back(coordinate);
  }
  return view(merge(x, group_sizes), shape, split);
}

Value Builder::fit(Value x, const Shape& shape, std::string_view what) {
  if (x.shape() == shape) return x;
  if (x.rank() != length(shape))
    fail<ShapeError>("{} differ in rank: {} and {}", what, to_string(x.shape()), to_string(shape));
  for (int i = 0; i < x.rank(); ++i) require_equal(x.dim(i), shape[i], what);
  return view(x, shape, identity_map(shape));
}

Value Builder::concat(const Values& parts, int axis) {
  const std::string_view what = "the parts of a concatenation";
  Shape shape = parts.at(0).shape();
  Dim total;
  Values kept;
  for (const Value& part : parts) {
    require_same_type(parts[0], part);
    shape[axis] = part.dim(axis);
    if (shape[axis] == 0) continue;
    total += shape[axis];
    kept.push_back(fit(part, shape, what));
  }
  shape[axis] = total;
  if (is_empty(shape)) return filled({parts[0].type(), 0}, shape);
  return kept.size() == 1 ? kept[0] : emit(Concat{axis}, parts[0].type(), shape, kept);
}

Value Builder::map(Op op, Values operands, std::optional<Type> type) {
  ensure(length(operands) == arity(op), "an operation has the wrong number of operands");
  const Shape shape = operands[0].shape();
  const Type operand_type = operands.back().type();
  for (Value& operand : operands) operand = fit(operand, shape, "the operands");
  if (operands.size() > 1) require_same_type(operands[operands.size() - 2], operands.back());
  if (op == Op::Select && operands[0].type() != Type::Bool) fail("a condition must be bool");
  if (!accepts(op, operand_type)) fail("{} is not defined on {}", name_of(op), name_of(operand_type));
  const Type result = is_comparison(op) ? Type::Bool : type.value_or(operand_type);

  if ((op == Op::Cast || op == Op::Bitcast) && result == operand_type) return operands[0];
  if (is_empty(shape)) return filled({result, 0}, shape);
  if (const std::optional<Value> same = unchanged_operand(op, operands)) return *same;
  if (const Shape varying = varying_shape(operands); varying != shape) {
    for (Value& operand : operands) operand = view(operand, varying, identity_map(varying));
    return view(map(op, operands, type), shape, identity_map(varying));
  }
  return emit(Map{op}, result, shape, operands);
}

Value Builder::reduce(Op combine, Value x, Shape shape, Shape window, IndexMap map) {
  combine = for_type(combine, x.type());
  Shape space = shape;
  space.insert(space.end(), window.begin(), window.end());
  for (const Dim& extent : space) require_at_most(0, extent, "an extent must not be negative");
  if (is_empty(space) || is_empty(x.shape())) return filled(identity_of(combine, x.type()), shape);
  map = without_unit_axes(map, space);
  bool is_view = element_count(window) == 1;
  for (int i = 0; is_view && i < x.rank(); ++i) is_view = map[i].stays_within(x.dim(i), space);
  if (is_view) return view(x, std::move(shape), std::move(map));
  return emit(Reduce{combine, std::move(window), std::move(map)}, x.type(), std::move(shape), {x});
}

Value Builder::contract(Value left, Value right, Shape shape, Shape window, IndexMap left_map,
                        IndexMap right_map, std::optional<Type> type) {
  if (!type) require_same_type(left, right);
  const Type result = type.value_or(left.type());
  if (left.type() == Type::Bool) fail("a product is not defined on bool");
  Shape space = shape;
  space.insert(space.end(), window.begin(), window.end());
  for (const Dim& extent : space) require_at_most(0, extent, "an extent must not be negative");
  if (is_empty(space) || is_empty(left.shape()) || is_empty(right.shape())) return filled({result, 0}, shape);
  Contract product{std::move(window), {std::move(left_map), std::move(right_map)}};
  for (IndexMap& each : product.maps) each = without_unit_axes(each, space);
  return emit(std::move(product), result, std::move(shape), {left, right});
}

Value Builder::as_indices(Value indices, const Shape& shape, const Dim& extent) {
  if (!is_integer(indices.type())) fail("indices must be integers, not {}", name_of(indices.type()));
  require_at_most(min(element_count(shape), 1), extent, "an axis that is indexed must not be empty");
  indices = fit(indices, shape, "the indices");
  // Tables of 32-bit indices are smaller, and vectors can hold them.
  constexpr int32_t kLargest = std::numeric_limits<int32_t>::max();
  const bool narrows = indices.type() == Type::Int64 && is_known(*indices.node) && extent.max() <= kLargest;
  return narrows ? cast(clip(indices, 0, kLargest), Type::Int32) : indices;
}

Value Builder::gather(Value data, IndexMap map, std::vector<int> axes, const Values& indices) {
  const Shape shape = indices.at(0).shape();
  Values operands{data};
  for (int k = 0; k < length(axes); ++k) operands.push_back(as_indices(indices[k], shape, data.dim(axes[k])));
  if (is_empty(shape)) return filled({data.type(), 0}, shape);
  if (const std::optional<Scalar> value = uniform_value(*data.node)) return filled(*value, shape);
  map = without_unit_axes(map, shape);
  return emit(Gather{std::move(map), std::move(axes)}, data.type(), shape, operands);
}

Value Builder::scatter(Value data, Value updates, IndexMap map, std::vector<int> axes, const Values& indices,
                       std::optional<Op> combine) {
  require_same_type(data, updates);
  if (combine) combine = for_type(*combine, data.type());
  Values operands{data, updates};
  for (int k = 0; k < length(axes); ++k)
    operands.push_back(as_indices(indices[k], updates.shape(), data.dim(axes[k])));
  if (is_empty(updates.shape())) return data;
  map = without_unit_axes(map, updates.shape());
  return emit(Scatter{std::move(map), std::move(axes), combine}, data.type(), data.shape(), operands);
}

Value Builder::prefix(Op combine, Value x, int axis) {
  axis = normalize_axis(axis, x.rank());
  if (is_empty(x.shape()) || x.dim(axis) == 1) return x;
  return emit(Prefix{for_type(combine, x.type()), axis}, x.type(), x.shape(), {x});
}

void Builder::check(Value ok, Status failure) {
  ok = ir::reduce(Op::And, ok, natural_order(ok.rank()), false);
  const std::optional<Scalar> known = uniform_value(*ok.node);
  if (!known) {
    emit(Check{failure}, Type::Bool, {}, {ok});
  } else if (known->bits == 0) {
    fail<ShapeError>("{}",
                     failure == Status::BadIndex ? "an index is out of range" : "the extents do not fit");
  }
}

void Builder::require_at_most(const Dim& a, const Dim& b, std::string_view what) {
  if (always_at_most(a, b)) return;
  if (always_less(b, a)) fail<ShapeError>("{}: {} is more than {}", what, a, b);
  check(extents({clamp(b - a + 1, 0, 1)}, {}, Type::Bool), Status::BadShape);
}

Dim Builder::require_equal(const Dim& a, const Dim& b, std::string_view what) {
  if (a == b) return a;
  if (always_less(a, b) || always_less(b, a)) fail<ShapeError>("{}: {} is not {}", what, a, b);
  require_at_most(a, b, what);
  require_at_most(b, a, what);
  if (a.is_constant() || b.is_constant()) return a.is_constant() ? a : b;
  return a.str().size() <= b.str().size() ? a : b;
}

Value Builder::add(const Primitive& primitive, Type type, const Shape& shape, const Values& operands) {
  return std::visit(
      Overloaded{
          [&](const Constant& p) { return p.pinned ? emit(p, type, shape, {}) : constant(p.values); },
          [&](const Extents& p) { return extents(p.values, static_extents(shape), type); },
          [&](const Index&) { return index(shape[0]); },
          [&](const View& p) { return view(operands[0], shape, p.map); },
          [&](const Merge&) { return reshape(operands[0], shape); },
          [&](const Concat& p) { return concat(operands, p.axis); },
          [&](const Map& p) { return map(p.op, operands, type); },
          [&](const Reduce& p) { return reduce(p.combine, operands[0], shape, p.window, p.map); },
          [&](const Contract& p) {
            return contract(operands[0], operands[1], shape, p.window, p.maps[0], p.maps[1], type);
          },
          [&](const Gather& p) {
            return gather(operands[0], p.map, p.axes, {operands.begin() + 1, operands.end()});
          },
          [&](const Scatter& p) {
            return scatter(operands[0], operands[1], p.map, p.axes, {operands.begin() + 2, operands.end()},
                           p.combine);
          },
          [&](const Transform& p) { return emit(p, type, shape, operands); },
          [&](const Prefix& p) { return prefix(p.combine, operands[0], p.axis); },
          [&](const Bind& p) {
            p.symbol.collect_symbols(scopes_.back()->symbols);
            return emit(p, type, shape, operands);
          },
          [&](const Check& p) { return emit(p, type, shape, operands); },
          [](const auto&) -> Value { bug("the primitive belongs to a region"); },
      },
      primitive);
}

std::optional<Array> known_array(Value x) {
  return is_known(*x.node) ? std::optional(known_values(*x.node)) : std::nullopt;
}

std::optional<std::vector<Dim>> known_dims(Value x) { return dims_of(*x.node); }

}  // namespace onnx2cpp::ir
