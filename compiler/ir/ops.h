// NumPy-like functions on the builder. Operands broadcast, and negative axes count from the end.
#pragma once

#include <concepts>
#include <span>
#include <vector>

#include "compiler/ir/builder.h"

namespace onnx2cpp::ir {

/// Maps an axis in [-rank, rank) to [0, rank), or throws ShapeError.
int normalize_axis(int64_t axis, int rank);

// Creation

Value scalar_like(Value x, double value);
Value full(Builder& builder, Scalar value, const Shape& shape);
/// A scalar that holds an extent.
Value dim_value(Builder& builder, const Dim& dim, Type type = Type::Int64);
/// An Int64 tensor whose elements are their own coordinate along `axis`.
Value coordinates(Builder& builder, const Shape& shape, int axis);

// Movement

/// The shape that both broadcast to. A tensor needs `broadcast_to` or `stretch` before it is read at that
/// shape, since an extent may be 1 in only some runs.
Shape broadcast_shapes(Builder& builder, const Shape& a, const Shape& b);
/// Lets `axis` be read at `extent`, by repeating it in the runs in which it is 1. A constant 1 is kept.
Value stretch(Value x, int axis, const Dim& extent);
Value broadcast_to(Value x, const Shape& shape);
/// Shapes the vector `x` so that it broadcasts along `axis` of a tensor of `rank`.
Value along_axis(Value x, int axis, int rank);
inline Value reshape(Value x, const Shape& shape) { return x.builder->reshape(x, shape); }
Value transpose(Value x, const std::vector<int>& order);
Value move_axis(Value x, int from, int to);
Value unsqueeze(Value x, int axis);
Value squeeze(Value x, int axis);
/// The elements start, start + step, ... along `axis`. The caller keeps them in range.
Value slice(Value x, int axis, const Dim& start, const Dim& count, int64_t step = 1);
/// The elements at one position of `axis`, without that axis.
Value pick(Value x, int axis, const Dim& position);
Value flip(Value x, int axis);
Value concat(const Values& parts, int axis);
/// Adds copies of the scalar `fill` at both ends of `axis`. Neither count is negative.
Value pad(Value x, int axis, const Dim& before, const Dim& after, Value fill);
/// Adds zeros at the end of each axis, up to `capacity`. Values whose extents vary cross the edge of a
/// region this way, with the extents beside them.
Value pad_to(Value x, const Shape& capacity);
/// The first `shape` elements, which undoes `pad_to`.
Value crop_to(Value x, const Shape& shape);
/// numpy.take with indices clamped into range.
Value take(Value x, Value indices, int axis);

// Elementwise

Value apply(Op op, const Values& operands);
Value cast(Value x, Type type);
Value bitcast(Value x, Type type);

/// A Value, or a number that takes the other operand's type.
struct Operand {
  Operand(Value x) : value(x) {}  // NOLINT(google-explicit-constructor)
  template <typename Number>
    requires std::is_arithmetic_v<Number>
  Operand(Number x)  // NOLINT(google-explicit-constructor)
      : number(std::is_integral_v<Number> ? Scalar::from_int(Type::Int64, static_cast<int64_t>(x))
                                          : Scalar::from_double(Type::Float64, static_cast<double>(x))) {}
  Value value;
  Scalar number;
};

Value binary(Op op, const Operand& a, const Operand& b);
/// At least one of `if_true` and `if_false` is a Value.
Value select(Value condition, const Operand& if_true, const Operand& if_false);

inline Value operator-(Value x) { return apply(Op::Neg, {x}); }
inline Value operator~(Value x) { return apply(Op::Not, {x}); }
inline Value operator+(const Operand& a, const Operand& b) { return binary(Op::Add, a, b); }
inline Value operator-(const Operand& a, const Operand& b) { return binary(Op::Sub, a, b); }
inline Value operator*(const Operand& a, const Operand& b) { return binary(Op::Mul, a, b); }
inline Value operator/(const Operand& a, const Operand& b) { return binary(Op::Div, a, b); }
inline Value operator%(const Operand& a, const Operand& b) { return binary(Op::Rem, a, b); }
inline Value operator&(const Operand& a, const Operand& b) { return binary(Op::And, a, b); }
inline Value operator|(const Operand& a, const Operand& b) { return binary(Op::Or, a, b); }
inline Value operator^(const Operand& a, const Operand& b) { return binary(Op::Xor, a, b); }
inline Value operator<<(const Operand& a, const Operand& b) { return binary(Op::ShiftLeft, a, b); }
inline Value operator>>(const Operand& a, const Operand& b) { return binary(Op::ShiftRight, a, b); }
inline Value operator<(const Operand& a, const Operand& b) { return binary(Op::Less, a, b); }
inline Value operator>(const Operand& a, const Operand& b) { return binary(Op::Less, b, a); }
inline Value operator<=(const Operand& a, const Operand& b) { return binary(Op::LessEqual, a, b); }
inline Value operator>=(const Operand& a, const Operand& b) { return binary(Op::LessEqual, b, a); }
inline Value equal(const Operand& a, const Operand& b) { return binary(Op::Equal, a, b); }
inline Value minimum(const Operand& a, const Operand& b) { return binary(Op::Min, a, b); }
inline Value maximum(const Operand& a, const Operand& b) { return binary(Op::Max, a, b); }
inline Value clip(Value x, const Operand& low, const Operand& high) { return minimum(maximum(x, low), high); }
inline Value abs(Value x) { return apply(Op::Abs, {x}); }
inline Value sqrt(Value x) { return apply(Op::Sqrt, {x}); }
inline Value floor(Value x) { return apply(Op::Floor, {x}); }
inline Value exp(Value x) { return apply(Op::Exp, {x}); }
inline Value log(Value x) { return apply(Op::Log, {x}); }
inline Value tanh(Value x) { return apply(Op::Tanh, {x}); }
inline Value sigmoid(Value x) { return apply(Op::Sigmoid, {x}); }

// Reductions

Value reduce(Op combine, Value x, const std::vector<int>& axes, bool keep_dims);
/// numpy.matmul.
Value matmul(Value a, Value b);

}  // namespace onnx2cpp::ir
