// Operators that read at positions that another tensor gives.
#include "compiler/import/ops/gathers.h"

namespace onnx2cpp::importer {
namespace {

/// The greatest value that `indices` can hold, if they are a widened copy of narrow unsigned ones.
std::optional<int64_t> unsigned_limit(Value indices) {
  while (indices.node->is<ir::View, ir::Merge>() ||
         (indices.node->is_map(Op::Cast) && is_integer(indices.type()) && bytes_of(indices.type()) >= 4)) {
    indices = indices.operand(0);
  }
  switch (indices.type()) {
    case Type::Bool: return 1;
    case Type::UInt8: return std::numeric_limits<uint8_t>::max();
    case Type::UInt16: return std::numeric_limits<uint16_t>::max();
    default: return std::nullopt;
  }
}

/// Gathers as a view, if the indices are known and evenly spaced.
Value gather_as_view(Value data, Value indices, int axis) {
  std::optional<std::vector<Dim>> positions = known_dims(indices);
  if (const auto known = known_array(indices)) positions = to_shape(known->to_ints());
  if (!positions || positions->empty() || !is_integer(indices.type())) return {};
  const Dim extent = data.dim(axis);
  for (Dim& position : *positions) {
    // The general path reports an index that is out of range.
    if (position.max() < -extent.max() || position.min() >= extent.max()) return {};
    position = from_end(position, extent);
  }
  const Dim step = positions->size() > 1 ? (*positions)[1] - (*positions)[0] : Dim(1);
  if (!step.is_constant()) return {};
  for (int i = 1; i < length(*positions); ++i) {
    if ((*positions)[i] - (*positions)[i - 1] != step) return {};
  }
  for (const Dim& end : {positions->front(), positions->back()}) {
    data.builder->require_at_most(0, end, "an index");
    data.builder->require_at_most(end, extent - 1, "an index");
  }
  return split_axis(slice(data, axis, positions->front(), length(*positions), step.value()), axis,
                    indices.shape());
}

Value gather(const Call& call) {
  const Value data = call.input(0);
  const int axis = normalize_axis(call.integer("axis"), data.rank());
  if (const Value view = gather_as_view(data, call.input(1), axis)) return view;
  return take(data, checked_indices(call.input(1), data.dim(axis)), axis);
}

Value gather_elements(const Call& call) {
  const Value data = call.input(0);
  const Value indices = call.input(1);
  require_rank(indices, data.rank(), "indices");
  const int axis = normalize_axis(call.integer("axis"), data.rank());
  for (int other = 0; other < data.rank(); ++other) {
    if (other != axis)
      call.builder->require_at_most(indices.dim(other), data.dim(other), "an extent of indices");
  }
  return take_along(data, checked_indices(indices, data.dim(axis)), axis);
}

Value gather_nd(const Call& call) {
  const Value data = call.input(0);
  const Value indices = call.input(1);
  const int batch_rank = normalize_axis(call.integer("batch_dims", 0), std::min(data.rank(), indices.rank()));
  const int64_t given = fixed(indices.dim(-1), "the last extent of indices");
  if (given < 1 || given > data.rank() - batch_rank) {
    fail<ShapeError>("indices of shape {} do not fit data of shape {}", to_string(indices.shape()),
                     to_string(data.shape()));
  }
  for (int axis = 0; axis < batch_rank; ++axis)
    call.builder->require_equal(indices.dim(axis), data.dim(axis), "a batch extent");
  const int outer_rank = indices.rank() - 1;
  const std::vector<int> axes = axis_range(batch_rank, batch_rank + static_cast<int>(given));
  const Shape inner = extents_of(data, axes.back() + 1);
  const Shape shape = join(extents_of(indices, 0, outer_rank), inner);
  Values positions;
  for (const int axis : axes) {
    const Value column = checked_indices(pick(indices, outer_rank, axis - batch_rank), data.dim(axis));
    positions.push_back(call.builder->view(column, shape, axes_from(0, outer_rank)));
  }
  const IndexMap map =
      join(join(axes_from(0, batch_rank), IndexMap(given)), axes_from(outer_rank, length(inner)));
  return call.builder->gather(data, map, axes, positions);
}

Value reverse_sequence(const Call& call) {
  const Value x = call.input(0);
  const std::vector<int> axes =
      normalize_axes({call.integer("time_axis"), call.integer("batch_axis")}, x.rank());
  const Dim steps = x.dim(axes[0]);
  check_range(call.input(1), 0, steps);
  const Value lengths =
      along_axis(reshape(cast(call.input(1), Type::Int64), {x.dim(axes[1])}), axes[1], x.rank());
  const Value time = along_axis(call.builder->index(steps), axes[0], x.rank());
  return take_along(x, broadcast_to(select(time < lengths, lengths - 1 - time, time), x.shape()), axes[0]);
}

}  // namespace

Value checked_indices(Value indices, const Dim& extent) {
  if (!is_integer(indices.type())) fail("its indices are {}, but must be integers", name_of(indices.type()));
  const std::optional<int64_t> limit = unsigned_limit(indices);
  if (!limit || *limit >= extent.min()) check_range(indices, -extent, extent - 1);
  if (limit) return indices;
  if (indices.type() != position_type(extent)) indices = cast(indices, Type::Int64);
  return select(indices < 0, indices + extent_like(indices, extent), indices);
}

Value take_along(Value data, Value positions, int axis) {
  IndexMap map = axes_from(0, data.rank());
  map[axis] = 0;
  return data.builder->gather(data, map, {axis}, {positions});
}

Operators gather_operators() {
  return {
      {"Gather", gather},
      {"GatherElements", gather_elements},
      {"GatherND", gather_nd},
      {"ReverseSequence", reverse_sequence},
  };
}

}  // namespace onnx2cpp::importer
