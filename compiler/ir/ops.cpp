#include "compiler/ir/ops.h"

#include <algorithm>
#include <utility>

#include "compiler/base/arithmetic.h"

namespace onnx2cpp::ir {
namespace {

/// Reads a tensor of `shape` at the axes of a space that end just before `end`, repeating extents of 1.
IndexMap trailing_map(const Shape& shape, int end) {
  IndexMap map;
  for (int i = 0; i < length(shape); ++i)
    map.push_back(shape[i] == 1 ? Affine() : axis(end - length(shape) + i));
  return map;
}

/// Whether an extent is a number, a symbol or the greatest of some. Others come from arithmetic, so where
/// two of them meet they are meant to be equal, and reading them as if either might be 1 would be slow.
bool is_plain(const Dim& extent) {
  if (extent.is_constant()) return true;
  const std::span terms = extent.terms();
  if (extent.constant_term() != 0 || terms.size() != 1 || terms[0].coefficient != 1 ||
      terms[0].factors.size() != 1)
    return false;
  const Dim::Atom& atom = *terms[0].factors[0];
  return atom.kind == Dim::Atom::Kind::Symbol ||
         (atom.kind == Dim::Atom::Kind::Max && is_plain(atom.left) && is_plain(atom.right));
}

/// Whether `extent` broadcasts to `other` in the runs in which it is 1.
bool may_stretch(const Dim& extent, const Dim& other) {
  return extent.min() <= 1 && extent.max() >= 1 && is_plain(extent) && is_plain(other);
}

void require_one_or(Builder& builder, const Dim& own, const Dim& extent) {
  if (own == extent) return;
  const Value given = dim_value(builder, own);
  builder.check(equal(given, 1) | equal(given, dim_value(builder, extent)), Status::BadShape);
}

/// Readies the first axes of `x` for `trailing_map`: each gets the extent that `shape` ends with, unless
/// it is always 1.
Value stretch_axes(Value x, int count, const Shape& shape) {
  for (int i = 0; i < count; ++i) x = stretch(x, i, shape[length(shape) - count + i]);
  return x;
}

Value as_value(const Operand& operand, const Operand& other) {
  if (operand.value) return operand.value;
  ensure(static_cast<bool>(other.value), "both operands are plain numbers");
  return other.value.builder->constant(compute(Op::Cast, other.value.type(), {&operand.number, 1}));
}

}  // namespace

int normalize_axis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) fail<ShapeError>("axis {} is out of range for rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Value scalar_like(Value x, double value) { return x.builder->constant(Scalar::from_double(x.type(), value)); }

Value full(Builder& builder, Scalar value, const Shape& shape) {
  return builder.view(builder.constant(value), shape, {});
}

Value dim_value(Builder& builder, const Dim& dim, Type type) { return builder.extents({dim}, {}, type); }

Value coordinates(Builder& builder, const Shape& shape, int axis) {
  axis = normalize_axis(axis, length(shape));
  return builder.view(builder.index(shape[axis]), shape, {ir::axis(axis)});
}

Shape broadcast_shapes(Builder& builder, const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return broadcast_shapes(builder, b, a);
  Shape shape = a;
  for (int i = 0; i < length(b); ++i) {
    Dim& extent = shape[a.size() - b.size() + i];
    if (extent == 1) {
      extent = b[i];
    } else if (b[i] == 1 || b[i] == extent) {
      continue;
    } else if (may_stretch(extent, b[i])) {
      const Dim own = std::exchange(extent, may_stretch(b[i], extent) ? max(extent, b[i]) : b[i]);
      require_one_or(builder, own, extent);
      require_one_or(builder, b[i], extent);
    } else if (may_stretch(b[i], extent)) {
      require_one_or(builder, b[i], extent);
    } else {
      extent = builder.require_equal(extent, b[i],
                                     "shapes " + to_string(a) + " and " + to_string(b) + " must broadcast");
    }
  }
  return shape;
}

Value stretch(Value x, int axis, const Dim& extent) {
  const Dim own = x.dim(axis);
  if (own == 1 || own == extent) return x;
  Builder& builder = *x.builder;
  if (!may_stretch(own, extent)) {
    builder.require_equal(own, extent, "shape " + to_string(x.shape()) + " must broadcast");
    return x;
  }
  require_one_or(builder, own, extent);
  return take(x, builder.index(extent), axis);
}

Value broadcast_to(Value x, const Shape& shape) {
  if (x.shape() == shape) return x;
  if (x.rank() > length(shape))
    fail<ShapeError>("shape {} must broadcast to {}", to_string(x.shape()), to_string(shape));
  x = stretch_axes(x, x.rank(), shape);
  return x.builder->view(x, shape, trailing_map(x.shape(), length(shape)));
}

Value along_axis(Value x, int axis, int rank) {
  Shape shape(rank, 1);
  shape[normalize_axis(axis, rank)] = element_count(x.shape());
  return reshape(x, shape);
}

Value transpose(Value x, const std::vector<int>& order) {
  if (!std::ranges::is_permutation(order, natural_order(x.rank()))) {
    fail<ShapeError>("the order of axes is no permutation for shape {}", to_string(x.shape()));
  }
  Shape shape;
  IndexMap map(x.rank());
  for (const int source : order) {
    map[source] = axis(length(shape));
    shape.push_back(x.dim(source));
  }
  return x.builder->view(x, shape, map);
}

Value move_axis(Value x, int from, int to) {
  from = normalize_axis(from, x.rank());
  std::vector<int> order = natural_order(x.rank());
  order.erase(order.begin() + from);
  order.insert(order.begin() + normalize_axis(to, x.rank()), from);
  return transpose(x, order);
}

Value unsqueeze(Value x, int axis) {
  axis = normalize_axis(axis, x.rank() + 1);
  Shape shape = x.shape();
  shape.insert(shape.begin() + axis, 1);
  IndexMap map = identity_map(shape);
  map.erase(map.begin() + axis);
  return x.builder->view(x, shape, map);
}

Value squeeze(Value x, int axis) {
  x.builder->require_equal(x.dim(axis), 1, "an axis that is squeezed must have extent 1");
  return pick(x, axis, 0);
}

Value slice(Value x, int axis, const Dim& start, const Dim& count, int64_t step) {
  axis = normalize_axis(axis, x.rank());
  Shape shape = x.shape();
  shape[axis] = count;
  IndexMap map = identity_map(shape);
  map[axis] = map[axis] * step + start;
  return x.builder->view(x, shape, map);
}

Value pick(Value x, int axis, const Dim& position) {
  axis = normalize_axis(axis, x.rank());
  Shape shape = x.shape();
  shape.erase(shape.begin() + axis);
  IndexMap map = identity_map(shape);
  map.insert(map.begin() + axis, position);
  return x.builder->view(x, shape, map);
}

Value flip(Value x, int axis) { return slice(x, axis, x.dim(axis) - 1, x.dim(axis), -1); }

Value concat(const Values& parts, int axis) {
  return parts.at(0).builder->concat(parts, normalize_axis(axis, parts[0].rank()));
}

Value pad(Value x, int axis, const Dim& before, const Dim& after, Value fill) {
  const auto border = [&](const Dim& count) {
    Shape shape = x.shape();
    shape[normalize_axis(axis, x.rank())] = count;
    return broadcast_to(reshape(fill, {}), shape);
  };
  return concat({border(before), x, border(after)}, axis);
}

Value pad_to(Value x, const Shape& capacity) {
  for (int i = 0; i < x.rank(); ++i) x = pad(x, i, 0, capacity[i] - x.dim(i), scalar_like(x, 0));
  return x;
}

Value crop_to(Value x, const Shape& shape) {
  for (int i = 0; i < x.rank(); ++i)
    x.builder->require_at_most(shape[i], x.dim(i), "an extent must fit its capacity");
  return x.builder->view(x, shape, identity_map(shape));
}

Value take(Value x, Value indices, int axis) {
  axis = normalize_axis(axis, x.rank());
  Shape shape = x.shape();
  shape.insert(shape.erase(shape.begin() + axis), indices.shape().begin(), indices.shape().end());
  IndexMap map;
  for (int i = 0; i < x.rank(); ++i)
    map.push_back(ir::axis(i < axis ? i : std::max(i + indices.rank() - 1, 0)));
  map[axis] = 0;
  const Value spread = x.builder->view(indices, shape, trailing_map(indices.shape(), axis + indices.rank()));
  return x.builder->gather(x, map, {axis}, {spread});
}

Value apply(Op op, const Values& operands) {
  Builder& builder = *operands.at(0).builder;
  Shape shape;
  for (const Value& operand : operands) shape = broadcast_shapes(builder, shape, operand.shape());
  Values spread;
  for (const Value& operand : operands) spread.push_back(broadcast_to(operand, shape));
  return builder.map(op, spread);
}

Value cast(Value x, Type type) { return x.builder->map(Op::Cast, {x}, type); }
Value bitcast(Value x, Type type) { return x.builder->map(Op::Bitcast, {x}, type); }

Value binary(Op op, const Operand& a, const Operand& b) {
  return apply(op, {as_value(a, b), as_value(b, a)});
}

Value select(Value condition, const Operand& if_true, const Operand& if_false) {
  return apply(Op::Select, {condition, as_value(if_true, if_false), as_value(if_false, if_true)});
}

Value reduce(Op combine, Value x, const std::vector<int>& axes, bool keep_dims) {
  std::vector<bool> reduced(x.rank());
  for (const int axis : axes) reduced[normalize_axis(axis, x.rank())] = true;
  Shape shape;
  Shape window;
  IndexMap map(x.rank());
  for (int i = 0; i < x.rank(); ++i) {
    if (!reduced[i]) map[i] = axis(length(shape));
    if (!reduced[i] || keep_dims) shape.push_back(reduced[i] ? 1 : x.dim(i));
  }
  for (int i = 0; i < x.rank(); ++i) {
    if (!reduced[i]) continue;
    map[i] = axis(length(shape) + length(window));
    window.push_back(x.dim(i));
  }
  return x.builder->reduce(combine, x, shape, window, map);
}

Value matmul(Value a, Value b) {
  if (a.rank() == 0 || b.rank() == 0) fail<ShapeError>("a matrix product cannot take a scalar");
  if (a.rank() == 1) return squeeze(matmul(unsqueeze(a, 0), b), b.rank() == 1 ? -1 : -2);
  if (b.rank() == 1) return squeeze(matmul(a, unsqueeze(b, 1)), -1);
  Builder& builder = *a.builder;
  const Shape a_batch(a.shape().begin(), a.shape().end() - 2);
  const Shape b_batch(b.shape().begin(), b.shape().end() - 2);
  const Dim depth = builder.require_equal(a.dim(-1), b.dim(-2),
                                          "the product of " + to_string(a.shape()) + " and " +
                                              to_string(b.shape()) + " needs equal inner extents");
  Shape shape = broadcast_shapes(builder, a_batch, b_batch);
  a = stretch_axes(a, length(a_batch), shape);
  b = stretch_axes(b, length(b_batch), shape);
  const int row = length(shape);
  IndexMap a_map = trailing_map(a_batch, row);
  IndexMap b_map = trailing_map(b_batch, row);
  a_map.insert(a_map.end(), {axis(row), axis(row + 2)});
  b_map.insert(b_map.end(), {axis(row + 2), axis(row + 1)});
  shape.insert(shape.end(), {a.dim(-2), b.dim(-1)});
  return builder.contract(a, b, shape, {depth}, a_map, b_map);
}

}  // namespace onnx2cpp::ir
