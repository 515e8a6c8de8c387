// The types and elementwise operations that both IRs share.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "compiler/base/check.h"

namespace onnx2cpp {

/// A type that machines compute in. The importer expresses ONNX's other types with these.
enum class Type : uint8_t {
  Bool,  ///< One byte in memory: 0 or 1.
  Int8,
  UInt8,
  Int16,
  UInt16,
  Int32,
  UInt32,
  Int64,
  UInt64,
  Float32,
  Float64,
  Index,  ///< Kernel IR only: signed, as wide as a pointer, and never overflows.
};

std::string_view name_of(Type type);
int bytes_of(Type type);
inline bool is_float(Type type) { return type == Type::Float32 || type == Type::Float64; }
inline bool is_integer(Type type) { return type != Type::Bool && !is_float(type); }
bool is_unsigned(Type type);

/// Calls `action` with a zero of the C++ type that holds `type`.
template <typename Action>
decltype(auto) with_type(Type type, const Action& action) {
  switch (type) {
    case Type::Bool: return action(bool{});
    case Type::Int8: return action(int8_t{});
    case Type::UInt8: return action(uint8_t{});
    case Type::Int16: return action(int16_t{});
    case Type::UInt16: return action(uint16_t{});
    case Type::Int32: return action(int32_t{});
    case Type::UInt32: return action(uint32_t{});
    case Type::Int64:
    case Type::Index: return action(int64_t{});
    case Type::UInt64: return action(uint64_t{});
    case Type::Float32: return action(float{});
    case Type::Float64: return action(double{});
  }
  bug("unknown type");
}

// Operands have one type, which is also the result's, except where a comment says otherwise.
// Integers wrap. Nothing traps. `arithmetic.h` is the definition.
// clang-format off
#define ONNX2CPP_SCALAR_OPS(X)                                                                       \
  X(Neg) X(Abs)                                                                                      \
  X(Not)             /* logical on Bool, bitwise on integers; so are And, Or and Xor */              \
  X(Sqrt) X(Floor) X(Ceil)                                                                           \
  X(Round)           /* ties to even */                                                              \
  X(Exp) X(Expm1) X(Log) X(Log1p) X(Tanh) X(Sigmoid) X(Erf) X(Sin) X(Cos) X(Atan) /* floats only */  \
  X(Cast)            /* float to integer truncates and saturates, and NaN gives 0; types under */    \
                     /* 32 bits go through Int32 and then wrap; to Bool is `!= 0` */                 \
  X(Bitcast)         /* between types of one size */                                                 \
  X(Add) X(Sub) X(Mul)                                                                               \
  X(Div)             /* integers truncate, and division by zero gives 0 */                           \
  X(Rem)             /* takes the dividend's sign; an integer's remainder by zero is 0 */            \
  X(Min) X(Max)      /* NaN if either operand is */                                                  \
  X(Pow)             /* floats only */                                                               \
  X(MultiplyHigh)    /* Int32 only: the high word of the product */                                  \
  X(And) X(Or) X(Xor)                                                                                \
  X(ShiftLeft) X(ShiftRight) /* signed types shift in their sign; a count outside the width */       \
                             /* shifts every bit out */                                              \
  X(Equal) X(Less) X(LessEqual) /* give Bool; false if either operand is NaN */                      \
  X(Select)          /* (Bool, if true, if false) */
// clang-format on

enum class Op : uint8_t {
#define ONNX2CPP_ENUMERATOR(name) name,
  ONNX2CPP_SCALAR_OPS(ONNX2CPP_ENUMERATOR)
#undef ONNX2CPP_ENUMERATOR
};

std::string_view name_of(Op op);
inline int arity(Op op) {
  if (op == Op::Select) return 3;
  return op >= Op::Add ? 2 : 1;
}
inline bool is_comparison(Op op) { return op == Op::Equal || op == Op::Less || op == Op::LessEqual; }
/// Whether `op` is defined on operands of `type`.
bool accepts(Op op, Type type);

/// One typed number.
struct Scalar {
  Type type = Type::Int64;
  uint64_t bits = 0;  ///< As in memory, zero-extended.

  /// Both convert as Cast does.
  static Scalar from_double(Type type, double value);
  static Scalar from_int(Type type, int64_t value);
  double as_double() const;
  int64_t as_int() const;
  std::string str() const;
  bool operator==(const Scalar&) const = default;
};

/// The result of reducing nothing with Add, Mul, Min, Max, And or Or.
Scalar identity_of(Op combine, Type type);

}  // namespace onnx2cpp
