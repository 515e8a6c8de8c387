// The definition of the scalar operations, on the C++ types that `with_type` gives.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <span>
#include <type_traits>

#include "compiler/base/scalar.h"

namespace onnx2cpp {

template <typename To, typename From>
To cast_number(From x) {
  if constexpr (!std::is_floating_point_v<From> || std::is_floating_point_v<To> || std::is_same_v<To, bool>) {
    return static_cast<To>(x);
  } else if constexpr (sizeof(To) < 4) {
    return static_cast<To>(cast_number<int32_t>(x));
  } else {
    if (std::isnan(x)) return 0;
    if (x <= static_cast<From>(std::numeric_limits<To>::min())) return std::numeric_limits<To>::min();
    if (x >= static_cast<From>(std::numeric_limits<To>::max())) return std::numeric_limits<To>::max();
    return static_cast<To>(x);
  }
}

template <typename T>
T compute_float(Op op, T a, T b) {
  switch (op) {
    case Op::Neg: return -a;
    case Op::Abs: return std::fabs(a);
    case Op::Sqrt: return std::sqrt(a);
    case Op::Floor: return std::floor(a);
    case Op::Ceil: return std::ceil(a);
    case Op::Round: return std::nearbyint(a);
    case Op::Exp: return std::exp(a);
    case Op::Expm1: return std::expm1(a);
    case Op::Log: return std::log(a);
    case Op::Log1p: return std::log1p(a);
    case Op::Tanh: return std::tanh(a);
    case Op::Sigmoid: return static_cast<T>(1 / (1 + std::exp(-static_cast<double>(a))));
    case Op::Erf: return std::erf(a);
    case Op::Sin: return std::sin(a);
    case Op::Cos: return std::cos(a);
    case Op::Atan: return std::atan(a);
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return a * b;
    case Op::Div: return a / b;
    case Op::Rem: return std::fmod(a, b);
    case Op::Min: return a < b || std::isnan(a) ? a : b;
    case Op::Max: return a > b || std::isnan(a) ? a : b;
    case Op::Pow: return std::pow(a, b);
    default: bug("not an operation on floats");
  }
}

template <typename T>
T compute_integer(Op op, T a, T b) {
  // Unsigned 64-bit arithmetic wraps, and its low bits are those of every narrower type.
  const auto x = static_cast<uint64_t>(+a);
  const auto y = static_cast<uint64_t>(+b);
  const bool negative = std::is_signed_v<T> && static_cast<int64_t>(x) < 0;
  const bool by_minus_one = std::is_signed_v<T> && y == ~uint64_t{0};
  const bool shifts_out = y >= 8 * sizeof(T);
  switch (op) {
    case Op::Neg: return static_cast<T>(-x);
    case Op::Abs: return static_cast<T>(negative ? -x : x);
    case Op::Not: return static_cast<T>(~x);
    case Op::Add: return static_cast<T>(x + y);
    case Op::Sub: return static_cast<T>(x - y);
    case Op::Mul: return static_cast<T>(x * y);
    case Op::MultiplyHigh: return static_cast<T>(x * y >> 32);
    case Op::Div:
      if (y == 0) return 0;
      return by_minus_one ? static_cast<T>(-x) : static_cast<T>(a / b);
    case Op::Rem: return static_cast<T>(y == 0 || by_minus_one ? 0 : a % b);
    case Op::Min: return a < b ? a : b;
    case Op::Max: return a > b ? a : b;
    case Op::And: return static_cast<T>(x & y);
    case Op::Or: return static_cast<T>(x | y);
    case Op::Xor: return static_cast<T>(x ^ y);
    case Op::ShiftLeft: return static_cast<T>(shifts_out ? uint64_t{0} : x << y);
    case Op::ShiftRight:
      if (shifts_out) return static_cast<T>(negative ? ~uint64_t{0} : 0);
      return static_cast<T>(negative ? ~(~x >> y) : x >> y);
    default: bug("not an operation on integers");
  }
}

/// An operation whose result has its operands' type. One that has a single operand ignores `b`.
template <typename T>
T compute(Op op, T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    return compute_float(op, a, b);
  } else if constexpr (std::is_same_v<T, bool>) {
    return (compute_integer<uint8_t>(op, a, b) & 1U) != 0;
  } else {
    return compute_integer(op, a, b);
  }
}

template <typename T>
bool compare(Op op, T a, T b) {
  if (op == Op::Equal) return a == b;
  return op == Op::Less ? a < b : a <= b;
}

/// Any operation, on Scalars.
Scalar compute(Op op, Type result, std::span<const Scalar> operands);

}  // namespace onnx2cpp
