// Convolutions and matrix products of quantized tensors. Zero points are subtracted first, so sums are
// exact in Int32, and the padding that a Contract leaves out stands for the zero point.
#include "compiler/import/ops/delegate.h"
#include "compiler/import/ops/quantization.h"

namespace onnx2cpp::importer {
namespace {

/// A scale or zero point as a scalar if it has one element. It may be null.
Value parameter(const Call& call, int position) {
  const Value x = call.optional_input(position);
  return x && element_count(x.shape()) == 1 ? reshape(x, {}) : x;
}

/// The quantization of input `tensor`.
Quantization quantization_of(const Call& call, int tensor, int scale, int zero_point) {
  call.input(scale);
  return {cast(parameter(call, scale), Type::Float32), parameter(call, zero_point),
          call.typed_input(tensor).type};
}

/// Lays a vector of parameters along `axis` of a tensor of `rank`.
Value along(Value parameters, int axis, int rank) {
  return parameters && parameters.rank() == 1 ? along_axis(parameters, axis, rank) : parameters;
}

Value along_rows(Value parameters) { return along(parameters, 0, 2); }

Value exact_product(Value a, Value a_zero_point, Value b, Value b_zero_point) {
  a = centered(a, along_rows(a_zero_point));
  b = centered(b, b_zero_point);
  const Type type = is_float(a.type()) ? a.type() : b.type();
  return matmul(cast(a, type), cast(b, type));
}

TypedValue requantize(Value sums, Value scale, const Quantization& result) {
  return round_steps(cast(sums, Type::Float32) * (scale / result.scale), result);
}

TypedValue conv_integer(const Call& call) {
  const Value x = centered(call.input(0), call.has_input(2) ? call.scalar(2) : Value());
  const Value w = centered(call.input(1), along(parameter(call, 3), 0, call.input(1).rank()));
  return {delegate(call, "Conv", {x, w}), ElementType::Int32};
}

TypedValue qlinear_conv(const Call& call) {
  const Quantization of_x = per_tensor(call, 1, call.typed_input(0).type);
  const Quantization of_w = quantization_of(call, 3, 4, 5);
  const Value x = centered(to_channels_first(call, call.input(0)), of_x.zero_point);
  const Value w = centered(call.input(3), along(of_w.zero_point, 0, x.rank()));
  const Value sums = delegate(call, "Conv", {x, w, call.optional_input(8)});
  const TypedValue y = requantize(sums, of_x.scale * along(of_w.scale, 1, x.rank()),
                                  per_tensor(call, 6, zero_point_type(call, 7, of_x.type)));
  return {from_channels_first(call, y.value), y.type};
}

TypedValue matmul_integer(const Call& call) {
  return {exact_product(call.input(0), parameter(call, 2), call.input(1), parameter(call, 3)),
          ElementType::Int32};
}

TypedValue qlinear_matmul(const Call& call) {
  const Quantization of_a = quantization_of(call, 0, 1, 2);
  const Quantization of_b = quantization_of(call, 3, 4, 5);
  Quantization of_y = quantization_of(call, 7, 6, 7);
  of_y = {along_rows(of_y.scale), along_rows(of_y.zero_point), of_y.type};
  return requantize(exact_product(call.input(0), of_a.zero_point, call.input(3), of_b.zero_point),
                    along_rows(of_a.scale) * of_b.scale, of_y);
}

TypedValue qgemm(const Call& call) {
  const auto matrix = [&](int position, std::string_view transposed) {
    require_rank(call.input(position), 2, "each matrix");
    return call.flag(transposed) ? transpose(call.input(position), {1, 0}) : call.input(position);
  };
  const Quantization of_a = per_tensor(call, 1, call.typed_input(0).type);
  const Quantization of_b = quantization_of(call, 3, 4, 5);
  Value sums = exact_product(matrix(0, "transA"), of_a.zero_point, matrix(3, "transB"), of_b.zero_point);
  if (call.has_input(6)) sums = sums + broadcast_to(call.input(6), sums.shape());
  const Value scale = of_a.scale * call.real("alpha", 1) * of_b.scale;
  if (!call.has_input(7)) return {cast(sums, Type::Float32) * scale, ElementType::Float32};
  return requantize(sums, scale, per_tensor(call, 7, zero_point_type(call, 8, of_a.type)));
}

Value plus_bias(Value y, Value bias) { return bias ? y + broadcast_to(bias, y.shape()) : y; }

TypedValue matmul_integer_to_float(const Call& call) {
  const Value y = dequantized_product(call.input(0), quantization_of(call, 0, 2, 4), call.input(1),
                                      quantization_of(call, 1, 3, 5));
  return {plus_bias(y, call.optional_input(6)), call.typed_input(2).type};
}

Value dynamic_quantize_matmul(const Call& call) {
  const Quantization of_a = dynamic_quantization(call.input(0));
  const Value y = dequantized_product(quantize(call.input(0), of_a).value, of_a, call.input(1),
                                      quantization_of(call, 1, 2, 3));
  return plus_bias(y, call.optional_input(4));
}

/// The first `columns` values of each of `rows` rows of bytes, which hold several values each.
Value unpack_rows(Value bytes, ElementType type, const Dim& rows, const Dim& columns) {
  if (bytes.type() != Type::UInt8) fail("packed values must be uint8, not {}", name_of(bytes.type()));
  const Dim room = divide_evenly(*bytes.builder, element_count(bytes.shape()), rows, "a packed size") *
                   (8 / bits_of(type));
  bytes.builder->require_at_most(columns, room, "the length of a packed row");
  return slice(from_port(bytes, type, {rows, room}), 1, 0, columns);
}

ElementType packed_type(const Call& call) {
  const int64_t bits = call.integer("bits", 4);
  for (const ElementType type : {ElementType::UInt2, ElementType::UInt4, ElementType::UInt8}) {
    if (bits_of(type) == bits) return type;
  }
  fail("its attribute bits is {}, but must be 2, 4 or 8", bits);
}

/// The weights of MatMulNBits, as [N, K].
Value block_weights(const Call& call) {
  const ElementType type = packed_type(call);
  const Dim rows = call.count("N");
  const Dim depth = call.count("K");
  const int64_t block_size = call.count("block_size");
  const Shape blocks = {rows, ceil_div(depth, block_size)};
  Value codes = unpack_rows(call.input(1), type, rows, depth);
  const Value scales = cast(reshape(call.input(2), blocks), Type::Float32);
  Value zero_points = broadcast_to(scalar_like(codes, 1 << (bits_of(type) - 1)), blocks);
  if (const Value given = call.optional_input(3)) {
    zero_points = is_float(given.type()) ? reshape(given, blocks) : unpack_rows(given, type, rows, blocks[1]);
    if (is_float(given.type())) codes = cast(codes, Type::Float32);
  }
  if (call.has_input(4)) {
    call.builder->require_at_most(depth, element_count(call.input(4).shape()), "the length of g_idx");
    const Value block_of = slice(call.input(4), 0, 0, depth);
    check_range(block_of, 0, blocks[1] - 1);
    return dequantize(codes, {take(scales, block_of, 1), take(zero_points, block_of, 1)});
  }
  return in_blocks(codes, 1, block_size, [&](Value split) {
    return dequantize(split, {unsqueeze(scales, 2), unsqueeze(zero_points, 2)});
  });
}

Value matmul_n_bits(const Call& call) {
  if (call.flag("weight_prepacked"))
    fail("its weights are laid out for a GPU; export them without prepacking");
  return plus_bias(matmul(call.input(0), transpose(block_weights(call), {1, 0})), call.optional_input(5));
}

}  // namespace

Value dequantized_product(Value a, const Quantization& of_a, Value b, const Quantization& of_b) {
  return cast(exact_product(a, of_a.zero_point, b, of_b.zero_point), Type::Float32) *
         (along_rows(of_a.scale) * of_b.scale);
}

Operators quantized_product_operators() {
  return {
      {"ConvInteger", conv_integer},
      {"MatMulInteger", matmul_integer},
      {"QLinearConv", qlinear_conv},
      {"QLinearMatMul", qlinear_matmul},
      {"DynamicQuantizeMatMul", dynamic_quantize_matmul, "", kMicrosoftDomain},
      {"MatMulIntegerToFloat", matmul_integer_to_float, "", kMicrosoftDomain},
      {"MatMulNBits", matmul_n_bits, "2, 4 or 8 bits, not prepacked", kMicrosoftDomain},
      {"QGemm", qgemm, "", kMicrosoftDomain},
      {"QLinearConv", qlinear_conv, "", kMicrosoftDomain},
  };
}

}  // namespace onnx2cpp::importer
