#include "compiler/base/scalar.h"

#include <fmt/format.h>

#include <array>
#include <cstring>

#include "compiler/base/arithmetic.h"

namespace onnx2cpp {
namespace {

template <typename T>
T unpack(Scalar scalar) {
  T value;
  std::memcpy(&value, &scalar.bits, sizeof(T));
  return value;
}

template <typename From>
Scalar pack(Type type, From value) {
  return with_type(type, [&]<typename T>(T) {
    const T converted = cast_number<T>(value);
    Scalar scalar{type, 0};
    std::memcpy(&scalar.bits, &converted, sizeof(T));
    return scalar;
  });
}

}  // namespace

std::string_view name_of(Type type) {
  static constexpr std::array kNames = {"bool",   "int8",  "uint8",  "int16",   "uint16",  "int32",
                                        "uint32", "int64", "uint64", "float32", "float64", "index"};
  return kNames.at(static_cast<size_t>(type));
}

int bytes_of(Type type) {
  return with_type(type, [](auto zero) { return static_cast<int>(sizeof(zero)); });
}

bool is_unsigned(Type type) {
  return type == Type::UInt8 || type == Type::UInt16 || type == Type::UInt32 || type == Type::UInt64;
}

std::string_view name_of(Op op) {
#define ONNX2CPP_NAME(name) #name,
  static constexpr std::array kNames = {ONNX2CPP_SCALAR_OPS(ONNX2CPP_NAME)};
#undef ONNX2CPP_NAME
  return kNames.at(static_cast<size_t>(op));
}

bool accepts(Op op, Type type) {
  if ((op >= Op::Sqrt && op <= Op::Atan) || op == Op::Pow) return is_float(type);
  switch (op) {
    case Op::Not:
    case Op::And:
    case Op::Or:
    case Op::Xor: return !is_float(type);
    case Op::ShiftLeft:
    case Op::ShiftRight: return is_integer(type);
    case Op::MultiplyHigh: return type == Type::Int32;
    case Op::Cast:
    case Op::Equal:
    case Op::Select: return true;
    default: return type != Type::Bool;
  }
}

Scalar Scalar::from_double(Type type, double value) { return pack(type, value); }
Scalar Scalar::from_int(Type type, int64_t value) { return pack(type, value); }

double Scalar::as_double() const {
  return with_type(type, [&]<typename T>(T) { return cast_number<double>(unpack<T>(*this)); });
}

int64_t Scalar::as_int() const {
  return with_type(type, [&]<typename T>(T) { return cast_number<int64_t>(unpack<T>(*this)); });
}

std::string Scalar::str() const {
  return with_type(type, [&]<typename T>(T) { return fmt::to_string(unpack<T>(*this)); });
}

Scalar identity_of(Op combine, Type type) {
  if (combine == Op::Add || combine == Op::Or) return Scalar::from_int(type, 0);
  if (combine == Op::Mul) return Scalar::from_int(type, 1);
  if (combine == Op::And) return Scalar::from_int(type, -1);
  ensure(combine == Op::Min || combine == Op::Max, "the operation cannot reduce");
  return with_type(type, [&]<typename T>(T) {
    using Limits = std::numeric_limits<T>;
    if constexpr (Limits::has_infinity) {
      return pack(type, combine == Op::Min ? Limits::infinity() : -Limits::infinity());
    } else {
      return pack(type, combine == Op::Min ? Limits::max() : Limits::min());
    }
  });
}

Scalar compute(Op op, Type result, std::span<const Scalar> operands) {
  if (op == Op::Select) return operands[operands[0].bits != 0 ? 1 : 2];
  if (op == Op::Bitcast) return {result, operands[0].bits};
  return with_type(operands[0].type, [&]<typename T>(T) {
    const T a = unpack<T>(operands.front());
    const T b = unpack<T>(operands.back());
    if (op == Op::Cast) return pack(result, a);
    return is_comparison(op) ? pack(result, compare(op, a, b)) : pack(result, compute(op, a, b));
  });
}

}  // namespace onnx2cpp
