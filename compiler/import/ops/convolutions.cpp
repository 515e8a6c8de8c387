// Convolutions. Each is one Contract, with the data on the left and the weights on the right.
#include <algorithm>

#include "compiler/import/ops/activations.h"
#include "compiler/import/ops/window.h"

namespace onnx2cpp::importer {
namespace {

using ir::axis;

/// How a convolution's channels lie in its Contract, whose result starts [n, m], [n, g, m] or, if it
/// is depthwise, [n, g], and whose window starts [c] unless it is depthwise.
struct Channels {
  int64_t groups = 1;
  Dim inputs;   ///< Per group.
  Dim outputs;  ///< Per group.

  bool depthwise() const { return groups > 1 && inputs == 1 && outputs == 1; }
  Shape result_extents(const Dim& batch) const {
    if (depthwise()) return {batch, groups};
    return groups == 1 ? Shape{batch, outputs} : Shape{batch, groups, outputs};
  }
  Shape window_extents() const { return depthwise() ? Shape() : Shape{inputs}; }
  Affine group() const { return groups == 1 ? Affine() : axis(1); }
  Affine output() const { return depthwise() ? Affine() : axis(groups == 1 ? 1 : 2); }
  Affine input(int result_rank) const { return depthwise() ? Affine() : axis(result_rank); }
};

int64_t group_count(const Call& call) { return call.has("group") ? call.count("group") : 1; }

void require_operands(const Call& call) {
  require_rank_at_least(call.input(0), 3, "its input");
  require_rank(call.input(1), call.input(0).rank(), "the weight tensor");
}

Value add_bias(Value y, Value bias) {
  return bias ? y + along_axis(reshape(bias, {y.dim(1)}), 1, y.rank()) : y;
}

Value conv(const Call& call) {
  require_operands(call);
  ir::Builder& builder = *call.builder;
  const Value x = call.input(0);
  const Value w = call.input(1);
  const int64_t groups = group_count(call);
  const Channels channels{groups, w.dim(1),
                          divide_evenly(builder, w.dim(0), groups, "the number of output channels")};
  builder.require_equal(x.dim(1), channels.inputs * groups, "the number of input channels");
  const Window window = sliding_window(call, extents_of(x, 2), extents_of(w, 2));

  const Shape leading = channels.result_extents(x.dim(0));
  const Shape shape = join(leading, output_extents(window));
  const Affine c = channels.input(length(shape));
  const int first_tap = length(shape) + length(channels.window_extents());
  const IndexMap data =
      join({axis(0), channels.group() * channels.inputs + c}, window_map(window, length(leading), first_tap));
  const IndexMap weights = join({channels.group() * channels.outputs + channels.output(), c},
                                axes_from(first_tap, length(window)));
  const Value y =
      builder.contract(x, w, shape, join(channels.window_extents(), kernel_extents(window)), data, weights);
  return add_bias(reshape(y, join({x.dim(0), w.dim(0)}, output_extents(window))), call.optional_input(2));
}

Value fused_conv(const Call& call) {
  const Value y = call.has_input(3) ? conv(call) + call.input(3) : conv(call);
  return fused_activation(call, y, call.reals("activation_params"));
}

/// For ConvTranspose, `before` is how much of the full result is cropped off its front.
Window transposed_window(const Call& call) {
  Window window = read_window(call, extents_of(call.input(0), 2), extents_of(call.input(1), 2));
  std::vector<int64_t> extra = call.integers("output_padding");
  if (extra.empty()) extra.resize(window.size());
  require_count(extra.size(), window.size(), "output_padding");
  std::vector<int64_t> wanted = call.integers("output_shape");
  if (wanted.size() == window.size() + 2) wanted.erase(wanted.begin(), wanted.begin() + 2);
  if (!wanted.empty()) require_count(wanted.size(), window.size(), "output_shape");
  const std::string_view padding = auto_pad(call);
  for (int i = 0; i < length(window); ++i) {
    WindowAxis& along = window[i];
    const Dim full = (along.input - 1) * along.stride + along.span() + extra[i];
    along.output = full - along.before - along.after;
    if (!wanted.empty() || padding.starts_with("SAME")) {
      along.output = wanted.empty() ? along.input * along.stride : wanted[i];
      const Dim total = max(full - along.output, 0);
      along.before = padding == "SAME_UPPER" ? floor_div(total, 2) : ceil_div(total, 2);
    }
    call.builder->require_at_most(1, along.output, "an extent of the output");
  }
  return window;
}

/// Splits one axis of the weights into [tap, phase], with the taps in the order that a Conv has them.
Value split_into_phases(Value w, int position, const WindowAxis& along) {
  if (along.stride > 1) w = dilate(w, position, along.dilation);
  const Dim taps = ceil_div(w.dim(position), along.stride);
  w = pad(w, position, 0, taps * along.stride - w.dim(position), scalar_like(w, 0));
  return flip(split_axis(w, position, {taps, along.stride}), position);
}

/// Output q * stride + r uses only the taps r, r + stride, ..., so each phase r is a plain
/// convolution of stride 1, and one Contract computes them all with no multiplication by inserted zeros.
Value conv_transpose(const Call& call) {
  require_operands(call);
  ir::Builder& builder = *call.builder;
  const Value x = call.input(0);
  Value w = call.input(1);
  const int64_t groups = group_count(call);
  const Channels channels{groups, divide_evenly(builder, w.dim(0), groups, "the number of input channels"),
                          w.dim(1)};
  builder.require_equal(x.dim(1), w.dim(0), "the number of input channels");
  const Window window = transposed_window(call);

  Shape shape = channels.result_extents(x.dim(0));
  Shape taps = channels.window_extents();
  Shape joined = {x.dim(0), channels.outputs * groups};
  const int rank = length(shape) + 2 * length(window);
  const Affine c = channels.group() * channels.inputs + channels.input(rank);
  IndexMap data = {axis(0), c};
  IndexMap weights = {c, channels.output()};
  for (const WindowAxis& along : window) {
    w = split_into_phases(w, length(weights), along);
    const Dim tap_count = w.dim(length(weights));
    const Affine tap = axis(rank + length(taps));
    const Dim first = floor_div(along.before, along.stride);
    const Dim count = ceil_div(along.before + along.output, along.stride) - first;
    data.push_back(axis(length(shape)) + first +
                   (tap - (tap_count - 1)) * (along.stride == 1 ? along.dilation : 1));
    weights = join(weights, {tap, axis(length(shape) + 1)});
    shape = join(shape, {count, along.stride});
    taps.push_back(tap_count);
    joined.push_back(count * along.stride);
  }
  Value y = reshape(builder.contract(x, w, shape, taps, data, weights), joined);
  for (int i = 0; i < length(window); ++i)
    y = slice(y, 2 + i, modulo(window[i].before, window[i].stride), window[i].output);
  return add_bias(y, call.optional_input(2));
}

/// Each pixel sums the entries of the blocks that cover it.
Value col2im(const Call& call) {
  const Value columns = call.input(0);
  require_rank(columns, 3, "its input");
  const Shape image = call.dims(1);
  const Shape block = call.dims(2);
  const Window window = sliding_window(call, image, block);
  const Shape leading = {columns.dim(0),
                         divide_evenly(*call.builder, columns.dim(1), element_count(block), "axis 1")};
  Value x = reshape(columns, join(join(leading, block), output_extents(window)));
  const int first_tap = 2 + length(window);
  IndexMap map = join(axes_from(0, 2), axes_from(first_tap, length(window)));
  for (int i = 0; i < length(window); ++i) {
    x = dilate(x, first_tap + i, window[i].stride);
    map.push_back(axis(2 + i) + window[i].before - axis(first_tap + i) * window[i].dilation);
  }
  return call.builder->reduce(Op::Add, x, join(leading, image), block, map);
}

}  // namespace

Operators convolution_operators() {
  return {
      {"Col2Im", col2im},
      {"Conv", conv},
      {"ConvTranspose", conv_transpose},
      {"FusedConv", fused_conv, "", kMicrosoftDomain},
  };
}

}  // namespace onnx2cpp::importer
