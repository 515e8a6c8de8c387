// Conversions between real and quantized tensors.
#include "compiler/import/ops/quantization.h"

namespace onnx2cpp::importer {
namespace {

using Conversion = std::function<Value(Value x, const Quantization& quantization)>;

/// Applies `conversion` to input 0, with inputs 1 and 2 laid out per tensor, per axis or in blocks.
Value with_parameters(const Call& call, ElementType type, const Conversion& conversion) {
  const Value x = call.input(0);
  const Value scale = cast(call.input(1), Type::Float32);
  const auto laid_out = [&](const std::function<Value(Value)>& lay_out) {
    const Value zero_point = call.optional_input(2);
    if (!zero_point) return Quantization{lay_out(scale), {}, type};
    const bool is_shared = element_count(zero_point.shape()) == 1;
    return Quantization{lay_out(scale),
                        is_shared ? reshape(zero_point, {}) : lay_out(reshape(zero_point, scale.shape())),
                        type};
  };
  if (element_count(scale.shape()) == 1) return conversion(x, per_tensor(call, 1, type));

  const int axis = normalize_axis(call.integer("axis", 1), x.rank());
  if (call.integer("block_size", 0) == 0) {
    require_rank(scale, 1, "a scale without block_size");
    call.builder->require_equal(scale.dim(0), x.dim(axis), "the number of scales");
    return conversion(x, laid_out([&](Value each) { return along_axis(each, axis, x.rank()); }));
  }
  require_rank(scale, x.rank(), "a scale for blocks");
  return in_blocks(x, axis, call.count("block_size"), [&](Value blocks) {
    call.builder->require_equal(scale.dim(axis), blocks.dim(axis), "the number of blocks");
    return conversion(blocks, laid_out([&](Value each) {
                        return broadcast_to(unsqueeze(each, axis + 1), blocks.shape());
                      }));
  });
}

/// The type that an attribute names, or `fallback` if it is absent or 0.
ElementType chosen_type(const Call& call, std::string_view attribute, ElementType fallback) {
  return call.flag(attribute) ? element_type(call.integer(attribute)) : fallback;
}

TypedValue quantize_linear(const Call& call) {
  const ElementType type = zero_point_type(call, 2, chosen_type(call, "output_dtype", ElementType::UInt8));
  if (chosen_type(call, "output_dtype", type) != type) fail("its output_dtype is not its zero point's type");
  const ElementType precision = chosen_type(call, "precision", ElementType::Float32);
  const auto rounded = [&](Value x) { return convert(x, precision).value; };
  const auto conversion = [&](Value x, const Quantization& quantization) {
    const Value steps = cast(rounded(rounded(x) / rounded(quantization.scale)), Type::Float32);
    return round_steps(steps, quantization, call.integer("saturate", 1) != 0).value;
  };
  return {with_parameters(call, type, conversion), type};
}

TypedValue dequantize_linear(const Call& call) {
  const ElementType of_scale = call.typed_input(1).type;
  const ElementType type =
      chosen_type(call, "output_dtype", bits_of(of_scale) < 16 ? ElementType::Float32 : of_scale);
  return {cast(with_parameters(call, call.typed_input(0).type, dequantize), compute_type(type)), type};
}

TypedValues dynamic_quantize_linear(const Call& call) {
  const Quantization quantization = dynamic_quantization(call.input(0));
  return {quantize(call.input(0), quantization),
          {quantization.scale, ElementType::Float32},
          {quantization.zero_point, quantization.type}};
}

}  // namespace

Quantization per_tensor(const Call& call, int position, ElementType type) {
  return {cast(call.scalar(position), Type::Float32),
          call.has_input(position + 1) ? call.scalar(position + 1) : Value(), type};
}

ElementType zero_point_type(const Call& call, int position, ElementType fallback) {
  return call.has_input(position) ? call.typed_input(position).type : fallback;
}

Value centered(Value x, Value zero_point) {
  const Type wide = is_float(x.type()) ? x.type() : Type::Int32;
  x = x.builder->pin(x);
  return zero_point ? cast(x, wide) - cast(zero_point, wide) : cast(x, wide);
}

Value dequantize(Value x, const Quantization& quantization) {
  return cast(centered(x, quantization.zero_point), Type::Float32) * quantization.scale;
}

TypedValue quantize(Value x, const Quantization& quantization, bool saturate) {
  return round_steps(cast(x, Type::Float32) / quantization.scale, quantization, saturate);
}

TypedValue round_steps(Value steps, const Quantization& quantization, bool saturate) {
  const auto [scale, zero_point, type] = quantization;
  const Type computed = compute_type(type);
  if (!is_float(computed)) steps = ir::apply(Op::Round, {steps});
  if (zero_point) steps = steps + cast(zero_point, Type::Float32);
  if (is_float(computed)) return convert(steps, type, {.saturate = saturate});
  // A cast to 32 bits or more saturates by itself.
  if (bits_of(type) < 32) {
    const int count = 1 << bits_of(type);
    const int least = is_unsigned(computed) ? 0 : -count / 2;
    steps = clip(steps, least, least + count - 1);
  }
  return {cast(steps, computed), type};
}

Quantization dynamic_quantization(Value x) {
  constexpr int kSteps = 255;
  x = cast(x, Type::Float32);
  const Value low = minimum(reduce(Op::Min, x, axis_range(0, x.rank()), false), 0);
  const Value high = maximum(reduce(Op::Max, x, axis_range(0, x.rank()), false), 0);
  const Value scale = select(equal(low, high), 1, (high - low) / kSteps);
  return {scale, quantize(-low, {scale}).value};
}

Value in_blocks(Value x, int axis, int64_t block_size, const std::function<Value(Value blocks)>& transform) {
  const Dim extent = x.dim(axis);
  const Dim blocks = ceil_div(extent, block_size);
  const Value padded = pad(x, axis, 0, blocks * block_size - extent, scalar_like(x, 0));
  const Value result = transform(split_axis(padded, axis, {blocks, block_size}));
  return slice(reshape(result, padded.shape()), axis, 0, extent);
}

Value to_channels_first(const Call& call, Value x) {
  require_rank_at_least(x, 3, "its input");
  return call.flag("channels_last") ? move_axis(x, -1, 1) : x;
}

Value from_channels_first(const Call& call, Value x) {
  return call.flag("channels_last") ? move_axis(x, 1, -1) : x;
}

Operators quantization_operators() {
  return {
      {"DequantizeLinear", dequantize_linear},
      {"DynamicQuantizeLinear", dynamic_quantize_linear},
      {"QuantizeLinear", quantize_linear},
      {"DequantizeLinear", dequantize_linear, "", kMicrosoftDomain},
      {"QuantizeLinear", quantize_linear, "", kMicrosoftDomain},
  };
}

}  // namespace onnx2cpp::importer
