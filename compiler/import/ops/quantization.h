// What the quantized operators share.
#pragma once

#include "compiler/import/ops/common.h"

namespace onnx2cpp::importer {

/// real = (quantized - zero_point) * scale. Both broadcast against the tensor.
struct Quantization {
  Value scale;       ///< Float32.
  Value zero_point;  ///< Null for 0.
  ElementType type = ElementType::UInt8;
};

/// The quantization of a whole tensor of `type`, from the inputs at `position` and the one after it.
Quantization per_tensor(const Call& call, int position, ElementType type);
/// The type of the zero point at `position`, or `fallback` if it is omitted.
ElementType zero_point_type(const Call& call, int position, ElementType fallback);

/// `x - zero_point` exactly: in Int32, or in Float32 for 8-bit floats. `zero_point` may be null.
Value centered(Value x, Value zero_point);
Value dequantize(Value x, const Quantization& quantization);
TypedValue quantize(Value x, const Quantization& quantization, bool saturate = true);
/// The same for `steps`, which is already in units of the scale.
TypedValue round_steps(Value steps, const Quantization& quantization, bool saturate = true);
/// The uint8 quantization that spans both `x` and 0.
Quantization dynamic_quantization(Value x);

/// Splits `axis` of `x` into [block, position in the block], padding the last block, for `transform`.
/// Its result is put back into the shape of `x`.
Value in_blocks(Value x, int axis, int64_t block_size, const std::function<Value(Value blocks)>& transform);

/// Moves the channels of an image from last to second and back, if the node has `channels_last`.
Value to_channels_first(const Call& call, Value x);
Value from_channels_first(const Call& call, Value x);

/// The Float32 product of quantized matrices. Vectors of scales and zero points are for the rows of `a`
/// and the columns of `b`.
Value dequantized_product(Value a, const Quantization& of_a, Value b, const Quantization& of_b);

}  // namespace onnx2cpp::importer
