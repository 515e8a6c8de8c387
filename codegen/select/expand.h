// Operations that have no row, written as simpler ones. Those may need expanding in their turn.
#pragma once

#include <string>

#include "codegen/ir/builder.h"
#include "codegen/select/table.h"

namespace onnx2cpp::kernel {

/// An operation to expand, with its operands in the function that is being built.
struct Operation {
  Builder& builder;
  const Table& table;
  Op op;
  ValueType type;
  Values operands;
  int64_t immediate = 0;
};

/// Any operation that works lane by lane.
Value expand_arithmetic(const Operation& operation);
/// Dot, and the other operations on the bytes and halves of Int32s.
Value expand_packed(const Operation& operation);
/// Splat, Pack, Extract and the shuffles.
Value expand_shuffle(const Operation& operation);
/// Loads and stores. A store gives no value.
Value expand_access(const Operation& operation);
/// A float function, Rem or Scale, on Float32.
Value expand_math(const Operation& operation);
/// Whether the CPU has the target's features, remembered in the module's flag `flag`.
Value check_cpu(Builder& builder, const Target& target, const std::string& flag);

inline Value cast(Value x, Type to) { return x.builder->convert(Op::Cast, x, to); }
inline Value bitcast(Value x, Type to) { return x.builder->convert(Op::Bitcast, x, to); }
inline Value minimum(const Operand& a, const Operand& b) { return apply(Op::Min, {a, b}); }
inline Value maximum(const Operand& a, const Operand& b) { return apply(Op::Max, {a, b}); }
inline Value magnitude(Value x) { return apply(Op::Abs, {x}); }

}  // namespace onnx2cpp::kernel
