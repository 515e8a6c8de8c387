#include "compiler/import/element_types.h"

#include <bit>

#include "compiler/ir/evaluator.h"
#include "compiler/ir/ops.h"

namespace onnx2cpp::importer {
namespace {

using ir::Value;

constexpr int32_t kMagnitude = 0x7fffffff;
constexpr int32_t kInfinity = 0x7f800000;
constexpr int32_t kHalfInfinity = 0x7c00;
constexpr int32_t kHalfSign = 0x8000;
constexpr int32_t kHalfLeastNormal = 0x400;
/// How many more fraction bits float32 has than float16, and how much greater its exponent's bias is.
constexpr int kHalfShift = 13;
constexpr int32_t kHalfRebias = (127 - 15) << 23;

Value bits(Value x) { return bitcast(x, Type::Int32); }

/// Drops the low `count` bits, rounding ties to even.
Value round_off(Value x, int count) { return (x + ((1 << (count - 1)) - 1) + ((x >> count) & 1)) >> count; }

Value from_float16(Value stored) {
  const Value half = cast(stored, Type::Int32);
  const Value magnitude = half & (kHalfSign - 1);
  const Value moved = magnitude << kHalfShift;
  const Value subnormal = bits(cast(magnitude, Type::Float32) * 0x1p-24);
  const Value finite = select(magnitude < kHalfLeastNormal, subnormal, moved + kHalfRebias);
  const Value positive = select(magnitude < kHalfInfinity, finite, moved | kInfinity);
  return bitcast(positive | ((half & kHalfSign) << 16), Type::Float32);
}

Value to_float16(Value x) {
  const Value magnitude = bits(x) & kMagnitude;
  // Floats next to 0.5 are as far apart as float16's subnormals, so the addition does the rounding.
  const Value subnormal = bits(abs(x) + 0.5) - std::bit_cast<int32_t>(0.5F);
  const Value normal = minimum(round_off(magnitude - kHalfRebias, kHalfShift), kHalfInfinity);
  const Value number = select(magnitude < std::bit_cast<int32_t>(0x1p-14F), subnormal, normal);
  constexpr int32_t kNan = 0x7e00;
  return cast(select(magnitude > kInfinity, kNan, number) | ((bits(x) >> 16) & kHalfSign), Type::UInt16);
}

Value from_bfloat16(Value stored) { return bitcast(cast(stored, Type::Int32) << 16, Type::Float32); }

Value to_bfloat16(Value x) {
  constexpr int32_t kQuiet = 0x40;
  const Value is_nan = (bits(x) & kMagnitude) > kInfinity;
  return cast(select(is_nan, (bits(x) >> 16) | kQuiet, round_off(bits(x), 16)), Type::UInt16);
}

bool is_emulated(ElementType type) { return compute_type(type) != ir::storage_type(type); }

}  // namespace

Type compute_type(ElementType type) {
  const bool is_half = type == ElementType::Float16 || type == ElementType::BFloat16;
  return is_half ? Type::Float32 : ir::storage_type(type);
}

ElementType plain_element_type(Type type) {
  using enum ElementType;
  for (const ElementType each :
       {Bool, Int8, UInt8, Int16, UInt16, Int32, UInt32, Int64, UInt64, Float32, Float64}) {
    if (ir::storage_type(each) == type) return each;
  }
  bug("a tensor has a type that ONNX lacks");
}

Value from_storage(Value stored, ElementType type) {
  switch (type) {
    case ElementType::Float16: return from_float16(stored);
    case ElementType::BFloat16: return from_bfloat16(stored);
    default: return stored;
  }
}

Value to_storage(Value x, ElementType type) {
  switch (type) {
    case ElementType::Float16: return to_float16(x);
    case ElementType::BFloat16: return to_bfloat16(x);
    default: return x;
  }
}

ir::Array computed_array(Tensor tensor) {
  const ElementType type = tensor.type;
  ir::Array stored = ir::to_array(std::move(tensor));
  if (!is_emulated(type)) return stored;
  // A graph of its own, so that the model's builder does not keep each step's copy of the weights.
  ir::Builder builder;
  const Value decoded = from_storage(builder.parameter(stored.type(), to_shape(stored.shape())), type);
  return evaluate(builder.finish({decoded}), {stored}).results[0];
}

TypedValue convert(Value x, ElementType type) {
  return {from_storage(to_storage(cast(x, compute_type(type)), type), type), type};
}

}  // namespace onnx2cpp::importer
