// Reductions over sliding windows, or over whole images.
#include "compiler/import/ops/window.h"

namespace onnx2cpp::importer {
namespace {

std::vector<int> spatial_axes(Value x) {
  require_rank_at_least(x, 2, "its input");
  return axis_range(2, x.rank());
}

Window pool_window(const Call& call) {
  require_rank_at_least(call.input(0), 3, "its input");
  return sliding_window(call, extents_of(call.input(0), 2), to_shape(call.attribute("kernel_shape").ints));
}

Value pool(Op combine, Value x, const Window& window) {
  return x.builder->reduce(combine, x, join(extents_of(x, 0, 2), output_extents(window)),
                           kernel_extents(window), join(axes_from(0, 2), window_map(window, 2, x.rank())));
}

/// How many elements each window averages along one axis: a scalar, or else a vector.
Value tap_count(Value x, WindowAxis along, bool count_padding) {
  if (count_padding) {
    along.input += along.before + along.after;
    along.before = 0;
  }
  const Affine coordinate = along.coordinate(0, 1);
  if (coordinate.stays_within(along.input, {along.output, along.kernel})) return extent_like(x, along.kernel);
  const Value ones = broadcast_to(scalar_like(x, 1), {along.input});
  return x.builder->reduce(Op::Add, ones, {along.output}, {along.kernel}, {coordinate});
}

Value average_pool(const Call& call) {
  const Value x = call.input(0);
  const Window window = pool_window(call);
  Value count = scalar_like(x, 1);
  for (int i = 0; i < length(window); ++i) {
    const Value taps = tap_count(x, window[i], call.flag("count_include_pad"));
    count = count * (taps.rank() == 0 ? taps : along_axis(taps, 2 + i, x.rank()));
  }
  // A window that holds only padding averages to 0.
  return pool(Op::Add, x, window) * (1 / maximum(count, 1));
}

/// Every window of `x`, as [n, c, output..., kernel...], with `fill` for padding.
Value unfold(Value x, Window window, Value fill) {
  const Shape shape = join(join(extents_of(x, 0, 2), output_extents(window)), kernel_extents(window));
  for (int i = 0; i < length(window); ++i) {
    WindowAxis& along = window[i];
    const Dim reach = (along.output - 1) * along.stride + along.span() - along.before;
    x = pad(x, 2 + i, along.before, max(reach - along.input, 0), fill);
    along.before = 0;
  }
  return x.builder->view(x, shape, join(axes_from(0, 2), window_map(window, 2, x.rank())));
}

/// The position in the whole of `x` of each window's first greatest element.
Value max_positions(Value x, Value greatest, const Window& window, bool column_major) {
  ir::Builder& builder = *x.builder;
  const Value none = builder.constant(identity_of(Op::Min, Type::Int64));
  const Value positions = unfold(reshape(builder.index(element_count(x.shape())), x.shape()), window, none);
  const Value taps = unfold(x, window, builder.constant(identity_of(Op::Max, x.type())));
  const Value wanted = builder.view(greatest, taps.shape(), axes_from(0, x.rank()));
  const Value found = select(equal(taps, wanted) | is_nan(taps), positions, none);
  Value position = reduce(Op::Min, found, axis_range(x.rank(), taps.rank()), false);
  if (!column_major) return position;
  Value within_image = scalar_like(position, 0);
  for (int axis = x.rank() - 1; axis >= 2; --axis) {
    const Value extent = extent_like(position, x.dim(axis));
    within_image = within_image * extent + position % extent;
    position = position / extent;
  }
  return position * extent_like(position, element_count(extents_of(x, 2))) + within_image;
}

Values max_pool(const Call& call) {
  const Window window = pool_window(call);
  const Value y = pool(Op::Max, call.input(0), window);
  if (!call.has_output(1)) return {y};
  return {y, max_positions(call.input(0), y, window, call.flag("storage_order"))};
}

Value lp_pool(const Call& call) {
  const double p = call.real("p");
  return power(pool(Op::Add, power(abs(call.input(0)), p), pool_window(call)), 1 / p);
}

Value global_average_pool(const Call& call) { return mean(call.input(0), spatial_axes(call.input(0)), true); }

Value global_max_pool(const Call& call) {
  return reduce(Op::Max, call.input(0), spatial_axes(call.input(0)), true);
}

Value global_lp_pool(const Call& call) {
  const Value x = call.input(0);
  const double p = call.real("p");
  return power(sum(power(abs(x), p), spatial_axes(x), true), 1 / p);
}

}  // namespace

Operators pooling_operators() {
  return {
      {"AveragePool", average_pool},
      {"GlobalAveragePool", global_average_pool},
      {"GlobalLpPool", global_lp_pool},
      {"GlobalMaxPool", global_max_pool},
      {"LpPool", lp_pool},
      {"MaxPool", max_pool},
  };
}

}  // namespace onnx2cpp::importer
