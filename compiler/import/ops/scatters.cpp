// Operators that write at positions that another tensor gives, and running totals.
#include <algorithm>

#include "compiler/import/bounds.h"
#include "compiler/import/ops/gathers.h"
#include "compiler/import/ops/window.h"

namespace onnx2cpp::importer {
namespace {

std::optional<Op> combiner(const Call& call, Type type) {
  const std::string_view name = call.choice("reduction", {"none", "add", "mul", "max", "min"});
  if (name == "none") return std::nullopt;
  if (type == Type::Bool) return name == "add" || name == "max" ? Op::Or : Op::And;
  if (name == "add" || name == "mul") return name == "add" ? Op::Add : Op::Mul;
  return name == "max" ? Op::Max : Op::Min;
}

/// `x`, whose extents must equal `shape`, with those very expressions.
Value with_shape(Value x, const Shape& shape, std::string_view what) {
  require_rank(x, length(shape), what);
  for (int axis = 0; axis < x.rank(); ++axis)
    x.builder->require_equal(x.dim(axis), shape[axis], fmt::format("an extent of {}", what));
  return crop_to(x, shape);
}

/// The inverse of `take_along`.
Value put_along(Value data, Value positions, Value updates, int axis, std::optional<Op> combine = {}) {
  IndexMap map = axes_from(0, data.rank());
  map[axis] = 0;
  return data.builder->scatter(data, updates, map, {axis}, {positions}, combine);
}

Value scatter_elements(const Call& call) {
  const Value data = call.input(0);
  const Value indices = call.input(1);
  require_rank(indices, data.rank(), "indices");
  const int axis = normalize_axis(call.integer("axis"), data.rank());
  for (int other = 0; other < data.rank(); ++other) {
    if (other != axis)
      call.builder->require_at_most(indices.dim(other), data.dim(other), "an extent of indices");
  }
  return put_along(data, checked_indices(indices, data.dim(axis)),
                   with_shape(call.input(2), indices.shape(), "updates"), axis, combiner(call, data.type()));
}

struct Box {
  Shape start;
  Shape extents;
};

/// The block of `data` whose positions the rows of `indices` list in order, if they are known to.
std::optional<Box> listed_box(Value data, Value indices) {
  const std::optional<ir::Array> known = known_array(indices);
  if (!known || known->size() == 0) return std::nullopt;
  const int width = static_cast<int>(known->shape().back());
  if (!is_static(extents_of(data, 0, width))) return std::nullopt;
  std::vector<int64_t> points = known->to_ints();
  for (size_t i = 0; i < points.size(); ++i) {
    const int64_t extent = data.dim(static_cast<int>(i % width)).value();
    if (points[i] < -extent || points[i] >= extent) return std::nullopt;
    if (points[i] < 0) points[i] += extent;
  }
  Box box{Shape(data.rank(), 0), data.shape()};
  int64_t stride = 1;
  for (int axis = width - 1; axis >= 0; --axis) {
    const int64_t count = points[points.size() - width + axis] - points[axis] + 1;
    if (count < 1) return std::nullopt;
    for (int64_t row = 0; row * width < std::ssize(points); ++row) {
      if (points[row * width + axis] != points[axis] + row / stride % count) return std::nullopt;
    }
    box.start[axis] = points[axis];
    box.extents[axis] = count;
    stride *= count;
  }
  return stride * width == std::ssize(points) ? std::optional(box) : std::nullopt;
}

/// A slice, as pieces of the parts of `x` if it is a Concat. A chain of updates then copies only once.
Values pieces_of(Value x, int axis, const Dim& start, const Dim& end) {
  const auto* joined = x.node->as<ir::Concat>();
  if (joined == nullptr || joined->axis != axis || !is_static(x.shape()))
    return {slice(x, axis, start, end - start)};
  Values pieces;
  Dim offset = 0;
  for (int k = 0; k < length(x.node->operands); ++k) {
    const Dim extent = x.operand(k).dim(axis);
    const Dim first = clamp(start - offset, 0, extent);
    pieces.push_back(slice(x.operand(k), axis, first, clamp(end - offset, 0, extent) - first));
    offset += extent;
  }
  return pieces;
}

/// Joins `updates`, which have the box's extents, with what lies around them from `axis` on.
Value replace_box(Value data, Value updates, const Box& box, std::optional<Op> combine, int axis = 0) {
  if (axis == data.rank()) return combine ? binary(*combine, data, updates) : updates;
  const Dim start = box.start[axis];
  const Dim end = start + box.extents[axis];
  if (box.extents[axis] == data.dim(axis)) return replace_box(data, updates, box, combine, axis + 1);
  Values parts = pieces_of(data, axis, 0, start);
  parts.push_back(
      replace_box(concat(pieces_of(data, axis, start, end), axis), updates, box, combine, axis + 1));
  return concat(join(parts, pieces_of(data, axis, end, data.dim(axis))), axis);
}

Value scatter_nd(const Call& call) {
  const Value data = call.input(0);
  const Value indices = call.input(1);
  const int64_t given = fixed(indices.dim(-1), "the last extent of indices");
  if (given < 1 || given > data.rank()) {
    fail<ShapeError>("indices of shape {} do not fit data of shape {}", to_string(indices.shape()),
                     to_string(data.shape()));
  }
  const std::vector<int> axes = axis_range(0, static_cast<int>(given));
  const int outer_rank = indices.rank() - 1;
  const Shape inner = extents_of(data, length(axes));
  const Value updates = with_shape(call.input(2), join(extents_of(indices, 0, outer_rank), inner), "updates");
  const std::optional<Op> combine = combiner(call, data.type());
  if (const std::optional<Box> box = listed_box(data, indices))
    return replace_box(data, reshape(updates, box->extents), *box, combine);
  Values positions;
  for (const int axis : axes) {
    const Value column = checked_indices(pick(indices, outer_rank, axis), data.dim(axis));
    positions.push_back(call.builder->view(column, updates.shape(), axes_from(0, outer_rank)));
  }
  const IndexMap map = join(IndexMap(given), axes_from(outer_rank, length(inner)));
  return call.builder->scatter(data, updates, map, axes, positions, combine);
}

Value tensor_scatter(const Call& call) {
  const Value cache = call.input(0);
  const int axis = normalize_axis(call.integer("axis"), cache.rank());
  if (axis == 0) fail("its axis is that of the batch");
  require_rank(call.input(1), cache.rank(), "the update");
  const Dim capacity = cache.dim(axis);
  Shape shape = cache.shape();
  shape[axis] = call.input(1).dim(axis);
  call.builder->require_at_most(shape[axis], capacity, "the update's length");
  Value positions = along_axis(call.builder->index(shape[axis]), axis, cache.rank());
  if (call.has_input(2)) {
    const Value starts = along_axis(reshape(cast(call.input(2), Type::Int64), {shape[0]}), 0, cache.rank());
    positions = positions + starts;
    if (call.choice("mode", {"linear", "circular"}) == "circular") {
      const Value period = extent_like(starts, capacity);
      positions = (positions % period + period) % period;
    } else {
      check_range(starts, 0, capacity - shape[axis]);
    }
  }
  return put_along(cache, broadcast_to(positions, shape), with_shape(call.input(1), shape, "the update"),
                   axis);
}

Value unpool_into(const Call& call, const Shape& shape) {
  const Value x = call.input(0);
  const Dim size = element_count(shape);
  const Shape flat = {element_count(x.shape())};
  const Value indices = reshape(with_shape(call.input(1), x.shape(), "the indices"), flat);
  check_range(indices, 0, size - 1);
  return reshape(put_along(full(*call.builder, {x.type()}, {size}), indices, reshape(x, flat), 0), shape);
}

Value max_unpool(const Call& call) {
  const Value x = call.input(0);
  require_rank_at_least(x, 3, "its input");
  Shape natural = extents_of(x, 0, 2);
  for (const WindowAxis& axis : read_window(call, extents_of(x, 2), to_shape(call.integers("kernel_shape"))))
    natural.push_back((axis.input - 1) * axis.stride + axis.kernel - axis.before - axis.after);
  if (!call.has_input(2)) return unpool_into(call, natural);
  const Shape shape = shape_input(call, 2);
  require_count(shape.size(), x.rank(), "output_shape");
  // Indices that the graph computes come from pooling a tensor of that shape. Of indices that the caller
  // gives, nothing is known but ONNX's definition.
  if (shape == natural || !call.input(1).node->is<ir::Parameter>()) return unpool_into(call, shape);
  call.note("its indices count in the shape " + to_string(natural) +
            ", which is then padded, as ONNX 1.22 defines; ONNX Runtime counts them in output_shape");
  for (int axis = 0; axis < x.rank(); ++axis)
    call.builder->require_at_most(natural[axis], shape[axis], "an extent of output_shape");
  return pad_to(unpool_into(call, natural), shape);
}

Lowering running(Op combine) {
  return [combine](const Call& call) {
    Value x = call.input(0);
    const int axis = normalize_axis(call.constant_scalar(1).as_int(), x.rank());
    if (call.flag("reverse")) x = flip(x, axis);
    if (call.flag("exclusive")) {
      const Dim first = min(x.dim(axis), 1);
      const Value identity = call.builder->constant(identity_of(combine, x.type()));
      const Value rest = call.builder->prefix(combine, slice(x, axis, 0, x.dim(axis) - first), axis);
      x = pad(rest, axis, first, 0, identity);
    } else {
      x = call.builder->prefix(combine, x, axis);
    }
    return call.flag("reverse") ? flip(x, axis) : x;
  };
}

}  // namespace

Operators scatter_operators() {
  return {
      {"CumProd", running(Op::Mul)},     {"CumSum", running(Op::Add)},          {"MaxUnpool", max_unpool},
      {"Scatter", scatter_elements},     {"ScatterElements", scatter_elements}, {"ScatterND", scatter_nd},
      {"TensorScatter", tensor_scatter},
  };
}

}  // namespace onnx2cpp::importer
