// Fourier transforms, as products with a table, and the mel filter bank.
#include <complex>
#include <numbers>

#include "compiler/import/ops/common.h"

namespace onnx2cpp::importer {
namespace {

/// The table grows with the square of the length.
constexpr int64_t kLongestTable = 4096;

struct Transform {
  Dim length;
  Dim inputs;  ///< How many elements are read and written.
  Dim outputs;
  int64_t input_parts = 1;  ///< 1 for real numbers, 2 for complex ones.
  int64_t output_parts = 2;
  bool inverse = false;
};

Dim checked_length(const Call& call, const Dim& length) {
  call.builder->require_at_most(1, length, "the length of the transform");
  return length;
}

int64_t part_count(Value signal) {
  if (signal.dim(-1) != 1 && signal.dim(-1) != 2)
    fail<ShapeError>("its input's last extent is {}, but must be 1 or 2", signal.dim(-1));
  return signal.dim(-1).value();
}

/// The table, as [input, input part, output, output part].
Value fourier_table(ir::Builder& builder, const Transform& transform, Type type) {
  const int64_t n = transform.length.value();
  const int64_t inputs = transform.inputs.value();
  const int64_t outputs = transform.outputs.value();
  std::vector<std::complex<double>> roots;
  for (int64_t i = 0; i < n; ++i) {
    const double angle = 2 * std::numbers::pi * static_cast<double>(i) / static_cast<double>(n);
    // Exact on the axes, so that a real signal's first and middle bins come out real.
    std::complex<double> root = std::polar(1.0, transform.inverse ? angle : -angle);
    if (4 * i % n == 0) root = {std::round(root.real()), std::round(root.imag())};
    roots.push_back(transform.inverse ? root / static_cast<double>(n) : root);
  }
  ir::Array table(type, {inputs, transform.input_parts, outputs, transform.output_parts});
  int64_t next = 0;
  for (int64_t j = 0; j < inputs; ++j) {
    // Half a spectrum stands for its mirror image too.
    const double copies = transform.output_parts == 1 && j != 0 && 2 * j != n ? 2 : 1;
    for (int64_t part = 0; part < transform.input_parts; ++part) {
      const std::complex<double> unit =
          part == 0 ? std::complex<double>(copies, 0) : std::complex<double>(0, copies);
      for (int64_t k = 0; k < outputs; ++k) {
        const std::complex<double> entry = unit * roots[j * k % n];
        table.set(next++, Scalar::from_double(type, entry.real()));
        if (transform.output_parts == 2) table.set(next++, Scalar::from_double(type, entry.imag()));
      }
    }
  }
  return builder.constant(table);
}

/// Transforms the last two axes of `x`, which are [input, input part].
Value apply_table(Value x, Value table) {
  const Shape leading = extents_of(x, 0, x.rank() - 2);
  const Dim depth = table.dim(0) * table.dim(1);
  const Value y =
      matmul(reshape(x, join(leading, {depth})), reshape(table, {depth, table.dim(2) * table.dim(3)}));
  return reshape(y, join(leading, extents_of(table, 2)));
}

/// What `fourier_table` has for the one output `k`, computed at run time.
Value fourier_column(ir::Builder& builder, const Transform& transform, const Dim& k, Type type) {
  const Value j = builder.view(builder.index(transform.inputs), {transform.inputs, 1, 1, 1}, {ir::axis(0)});
  const Value n = extent_like(j, transform.length);
  const double turn = (transform.inverse ? 2 : -2) * std::numbers::pi;
  const Value angle = cast(j * extent_like(j, k) % n, type) / cast(n, type) * turn;
  Value weight = transform.inverse ? 1 / cast(n, type) : scalar_like(angle, 1);
  if (transform.output_parts == 1) weight = select(equal(j, 0) | equal(j * 2, n), weight, weight * 2);
  const Value cosine = ir::apply(Op::Cos, {angle}) * weight;
  const Value sine = ir::apply(Op::Sin, {angle}) * weight;
  const Value rotation = ir::concat({ir::concat({cosine, sine}, 3), ir::concat({-sine, cosine}, 3)}, 1);
  return slice(slice(rotation, 1, 0, transform.input_parts), 3, 0, transform.output_parts);
}

/// Transforms the last two axes of `x`, weighted by `window` unless that is null.
Value apply_transform(Value x, const Transform& transform, Value window = {}) {
  ir::Builder& builder = *x.builder;
  const auto apply = [&](Value table) {
    return apply_table(x, window ? table * along_axis(window, 0, table.rank()) : table);
  };
  if (is_static({transform.length, transform.inputs}) && transform.length.value() <= kLongestTable)
    return apply(fourier_table(builder, transform, x.type()));
  const Values outputs = builder.loop(transform.outputs, {}, [&](const Dim& k, const Values&) {
    return ir::Trip{{}, {squeeze(apply(fourier_column(builder, transform, k, x.type())), -2)}};
  });
  return move_axis(outputs[0], 0, -2);
}

Value dft(const Call& call) {
  const Value input = call.input(0);
  require_rank_at_least(input, 2, "its input");
  const int axis = normalize_axis(
      call.has_input(2) ? call.constant_scalar(2).as_int() : call.integer("axis", -2), input.rank());
  if (axis == input.rank() - 1) fail<ShapeError>("its axis is the one that holds real and imaginary parts");
  const Dim extent = input.dim(axis);
  const bool inverse = call.flag("inverse");
  const bool from_half = inverse && call.flag("onesided");
  const Dim n = checked_length(call, call.has_input(1) ? call.dim(1) : from_half ? 2 * (extent - 1) : extent);
  const Transform transform{.length = n,
                            .inputs = min(extent, from_half ? floor_div(n, 2) + 1 : n),
                            .outputs = call.flag("onesided") && !inverse ? floor_div(n, 2) + 1 : n,
                            .input_parts = part_count(input),
                            .output_parts = from_half ? 1 : 2,
                            .inverse = inverse};
  const Value x = move_axis(slice(input, axis, 0, transform.inputs), axis, input.rank() - 2);
  return move_axis(apply_transform(x, transform), input.rank() - 2, axis);
}

Value stft(const Call& call) {
  // ONNX Runtime also takes a real signal without its last axis, and exporters rely on that.
  const Value signal = call.input(0).rank() == 2 ? unsqueeze(call.input(0), 2) : call.input(0);
  require_rank(signal, 3, "the signal");
  const int64_t step = call.constant_scalar(1).as_int();
  if (step < 1) fail("its frame_step is {}, but must be at least 1", step);
  const Value window = call.optional_input(2);
  const Dim n = checked_length(call, call.has_input(3) ? call.dim(3)
                                     : window          ? window.dim(0)
                                                       : signal.dim(1));
  call.builder->require_at_most(n, signal.dim(1), "the length of a frame");
  const Transform transform{n, n, call.flag("onesided") ? floor_div(n, 2) + 1 : n, part_count(signal)};
  const Shape frames = {signal.dim(0), floor_div(signal.dim(1) - n, step) + 1, n, signal.dim(2)};
  return apply_transform(
      call.builder->view(signal, frames, {ir::axis(0), ir::axis(1) * step + ir::axis(2), ir::axis(3)}),
      transform, window ? reshape(window, {n}) : window);
}

TypedValue mel_weight_matrix(const Call& call) {
  const Dim bands = call.dim(0);
  const Dim length = call.dim(1);
  call.builder->require_at_most(0, min(bands, length), "each of num_mel_bins and dft_length");
  const auto number = [&](int position) { return cast(call.scalar(position), Type::Float64); };
  constexpr double kCorner = 700;  // In hertz. The mel scale is proportional to log(1 + f / kCorner).
  const Value low = log(number(3) / kCorner + 1);
  const Value high = log(number(4) / kCorner + 1);
  const Value mels =
      iota(*call.builder, bands + 2, Type::Float64) * ((high - low) / extent_like(low, bands + 2)) + low;
  const Value edges = floor((exp(mels) - 1) * kCorner * extent_like(low, length + 1) / number(2));
  const Value left = slice(edges, 0, 0, bands);
  const Value peak = slice(edges, 0, 1, bands);
  const Value right = slice(edges, 0, 2, bands);
  const Value bin = unsqueeze(iota(*call.builder, floor_div(length, 2) + 1, Type::Float64), 1);
  const Value slope = select(bin < peak, (bin - left) / (peak - left), (right - bin) / (right - peak));
  return convert(select(equal(bin, peak), 1, maximum(slope, 0)),
                 element_type(call.integer("output_datatype")));
}

}  // namespace

Operators signal_operators() {
  return {{"DFT", dft}, {"MelWeightMatrix", mel_weight_matrix}, {"STFT", stft}};
}

}  // namespace onnx2cpp::importer
