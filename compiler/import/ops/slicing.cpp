// Operators that cut, join and pad tensors.
#include <algorithm>

#include "compiler/import/bounds.h"
#include "compiler/import/ops/common.h"

namespace onnx2cpp::importer {
namespace {

/// A start or an end of Slice, counted from the front and clamped to [low, high].
Dim slice_bound(const Dim& given, const Dim& extent, const Dim& low, const Dim& high) {
  // Exporters write the extremes of int64 for "to the end", and arithmetic on those overflows.
  if (given.min() >= extent.max()) return high;
  if (given.max() < -extent.max()) return min(low, high);
  return clamp(from_end(given, extent), low, high);
}

Value slice_axis(Value x, int axis, const Dim& start, const Dim& end, int64_t step) {
  if (step == 0) fail("a step is 0");
  const Dim extent = x.dim(axis);
  const int64_t longest = std::max<int64_t>(extent.max(), 1);
  step = std::clamp(step, -longest, longest);
  const Dim last = step > 0 ? extent : extent - 1;
  const Dim first = slice_bound(start, extent, 0, last);
  const Dim stop = slice_bound(end, extent, step > 0 ? 0 : -1, last);
  const Dim count = max(step > 0 ? ceil_div(stop - first, step) : ceil_div(first - stop, -step), 0);
  return slice(x, axis, count == 0 ? Dim(0) : first, count, step);
}

/// The same where data decides a start, an end or a step. All three are Int64 scalars.
Value slice_axis_by_data(Value x, int axis, Value start, Value end, Value step) {
  ir::Builder& builder = *x.builder;
  const Dim extent = x.dim(axis);
  const Value size = extent_like(start, extent);
  const int64_t longest = std::max<int64_t>(extent.max(), 1);
  step = clip(step, -longest, longest);
  builder.check(~equal(step, 0), Status::BadShape);
  const Value backwards = cast(step < 0, Type::Int64);
  const auto position = [&](Value given, const ir::Operand& low) {
    return clip(select(given < 0, given + size, given), low, size - backwards);
  };
  const Value first = position(start, 0);
  const Value distance = (position(end, -backwards) - first) * (1 - 2 * backwards);
  const Value count = maximum((distance + abs(step) - 1) / abs(step), 0);
  if (const std::optional<Dim> known = known_dim(step); known && known->is_constant()) {
    const Dim taken = builder.bind(count, 0, ceil_div(extent.max(), std::abs(known->value())).value());
    return slice(x, axis, builder.bind(maximum(first, 0), 0, extent.max()), taken, known->value());
  }
  const Type type = position_type(extent);
  return take(
      x, iota(builder, builder.bind(count, 0, extent.max()), type) * cast(step, type) + cast(first, type),
      axis);
}

/// A list that earlier opsets had as an attribute, as Int64 scalars.
Values elements_from(const Call& call, int position, std::string_view name) {
  if (call.has_input(position)) return elements_of(call.input(position));
  Values elements;
  for (const int64_t value : call.integers(name)) elements.push_back(dim_value(*call.builder, value));
  return elements;
}

Value slice_operator(const Call& call) {
  Value x = call.input(0);
  const Values starts = elements_from(call, 1, "starts");
  const Values ends = elements_from(call, 2, "ends");
  std::vector<int64_t> axes = call.ints_from(3, "axes");
  Values steps = elements_from(call, 4, "steps");
  for (int i = 0, count = axes.empty() ? length(starts) : 0; i < count; ++i) axes.push_back(i);
  if (steps.empty()) steps.assign(starts.size(), dim_value(*call.builder, 1));
  require_count(ends.size(), starts.size(), "ends");
  require_count(axes.size(), starts.size(), "axes");
  require_count(steps.size(), starts.size(), "steps");
  const std::vector<int> normalized = normalize_axes(axes, x.rank());
  for (int i = 0; i < length(starts); ++i) {
    const std::optional<Dim> start = known_dim(starts[i]);
    const std::optional<Dim> end = known_dim(ends[i]);
    const std::optional<Dim> step = known_dim(steps[i]);
    x = start && end && step && step->is_constant()
            ? slice_axis(x, normalized[i], *start, *end, step->value())
            : slice_axis_by_data(x, normalized[i], starts[i], ends[i], steps[i]);
  }
  return x;
}

Shape split_sizes(const Call& call, const Dim& extent) {
  Shape sizes;
  for (const Value& size : elements_from(call, 1, "split"))
    sizes.push_back(to_extent(call, {1}, size, extent.max()));
  if (!sizes.empty()) return sizes;
  const int parts = call.output_count();
  if (!call.has("num_outputs"))
    return Shape(parts, divide_evenly(*call.builder, extent, parts, "the split axis"));
  require_count(parts, call.count("num_outputs"), "the list of outputs");
  const Dim size = ceil_div(extent, parts);
  for (int i = 0; i < parts; ++i) sizes.push_back(clamp(extent - size * i, 0, size));
  return sizes;
}

Values split(const Call& call) {
  const Value x = call.input(0);
  const int axis = normalize_axis(call.integer("axis", 0), x.rank());
  const Shape sizes = split_sizes(call, x.dim(axis));
  require_count(sizes.size(), call.output_count(), "split");
  Dim total = 0;
  for (const Dim& size : sizes) {
    call.builder->require_at_most(0, size, "the size of a part");
    total += size;
  }
  call.builder->require_equal(total, x.dim(axis), "the sum of the parts' sizes");
  Values parts;
  Dim start = 0;
  for (const Dim& size : sizes) {
    parts.push_back(slice(x, axis, start, size));
    start += size;
  }
  return parts;
}

Value concat_operator(const Call& call) {
  Values parts = call.inputs();
  // Exporters write an empty tensor as a vector, whatever the rank of the others.
  const auto is_placeholder = [](Value part) { return part.shape() == Shape{0}; };
  if (!std::ranges::all_of(parts, is_placeholder)) std::erase_if(parts, is_placeholder);
  return concat(parts, normalize_axis(call.integer("axis", 1), parts[0].rank()));
}

/// The elements of `x` at `positions` along `axis`, where `mode` says what lies beyond its ends.
Value take_padded(Value x, int axis, Value positions, std::string_view mode, Value fill) {
  const Dim extent = x.dim(axis);
  const Value size = extent_like(positions, extent);
  if (mode == "constant") return take(pad(x, axis, 0, 1, fill), select(positions < 0, size, positions), axis);
  if (mode == "reflect") return take(x, reflect(positions, extent), axis);
  if (mode == "wrap") return take(x, (positions % size + size) % size, axis);
  return take(x, clip(positions, 0, size - 1), axis);
}

/// A negative count removes elements.
Value pad_axis(Value x, int axis, const Dim& before, const Dim& after, std::string_view mode, Value fill) {
  ir::Builder& builder = *x.builder;
  const Dim kept = x.dim(axis) + min(before, 0) + min(after, 0);
  builder.require_at_most(0, kept, "what negative pads leave");
  x = slice(x, axis, -min(before, 0), kept);
  const Dim front = max(before, 0);
  const Dim back = max(after, 0);
  if (front == 0 && back == 0) return x;
  if (mode == "constant") return pad(x, axis, front, back, fill);
  builder.require_at_most(1, kept, "the extent of an axis that is padded with its own elements");
  const Dim extent = front + kept + back;
  const Value positions = iota(builder, extent, position_type(extent * 2));
  return take_padded(x, axis, positions - extent_like(positions, front), mode, fill);
}

/// The same where data decides the counts, which are Int64 scalars.
Value pad_axis_by_data(const Call& call, Value x, int axis, Value before, Value after, std::string_view mode,
                       Value fill) {
  ir::Builder& builder = *call.builder;
  const Value size = extent_like(before, x.dim(axis));
  const Dim extent = to_extent(call, {1}, size + before + after, given_bound(call, 0, axis, x.rank()));
  const int64_t most = x.dim(axis).max();
  x = slice(x, axis, builder.bind(-minimum(before, 0), 0, most),
            builder.bind(size + minimum(before, 0) + minimum(after, 0), 0, most));
  const Type type = position_type(extent * 2);
  return take_padded(x, axis, iota(builder, extent, type) - cast(maximum(before, 0), type), mode, fill);
}

Value pad_operator(const Call& call) {
  Value x = call.input(0);
  const Values pads = elements_from(call, 1, call.has("paddings") ? "paddings" : "pads");
  const std::vector<int> axes =
      call.has_input(3) ? normalize_axes(call.constant(3).to_ints(), x.rank()) : axis_range(0, x.rank());
  require_count(pads.size(), 2 * axes.size(), "pads");
  const std::string_view mode = call.choice("mode", {"constant", "reflect", "edge", "wrap"});
  const bool has_fill = call.has_input(2) && element_count(call.input(2).shape()) != 0;
  const Value fill = has_fill ? call.scalar(2) : scalar_like(x, call.real("value", 0));
  for (int i = 0; i < length(axes); ++i) {
    const std::optional<Dim> before = known_dim(pads[i]);
    const std::optional<Dim> after = known_dim(pads[i + length(axes)]);
    x = before && after ? pad_axis(x, axes[i], *before, *after, mode, fill)
                        : pad_axis_by_data(call, x, axes[i], pads[i], pads[i + length(axes)], mode, fill);
  }
  return x;
}

Value center_crop_pad(const Call& call) {
  Value x = call.input(0);
  const Shape shape = call.dims(1);
  const std::vector<int> axes = axes_or_all(call.integers("axes"), x.rank());
  require_count(shape.size(), axes.size(), "shape");
  for (int i = 0; i < length(axes); ++i) {
    const Dim growth = shape[i] - x.dim(axes[i]);
    const Dim before = floor_div(max(growth, 0), 2) - floor_div(max(-growth, 0), 2);
    x = pad_axis(x, axes[i], before, growth - before, "constant", scalar_like(x, 0));
  }
  return x;
}

}  // namespace

Operators slicing_operators() {
  return {
      {"CenterCropPad", center_crop_pad},
      {"Concat", concat_operator},
      {"Pad", pad_operator},
      {"Slice", slice_operator},
      {"Split", split},
  };
}

}  // namespace onnx2cpp::importer
