#include <fmt/format.h>

#include <cmath>
#include <utility>

#include "codegen/select/expand.h"

namespace onnx2cpp::kernel {
namespace {

// Each expansion gives no value where it has nothing better than going lane by lane.

int bits_of(Type type) { return 8 * bytes_of(type); }

Value literal_like(Value x, Scalar number) { return x.builder->literal(number, x.lanes()); }
Value literal_like(Value x, int64_t number) {
  return literal_like(x, Scalar::from_int(x.type().element, number));
}

/// The operation's row for operands that are in range, or null.
const Spelling* in_range_row(const Operation& operation) {
  const Type type = operation.type.element;
  return operation.table.find({operation.op, type, type, operation.type.lanes, kInRange});
}

Value add_in_range(const Operation& operation, Value a, Value b) {
  return operation.builder.add({.op = operation.op,
                                .type = operation.type,
                                .operands = {a.id, b.id},
                                .spelling = in_range_row(operation)});
}

Value divide(const Operation& operation, Value a, Value b) {
  if (in_range_row(operation) == nullptr) return {};
  const Value by_zero = equal(b, 0);
  // The least integer divided by -1 traps too.
  const bool is_signed = !is_unsigned(operation.type.element);
  const Value traps = is_signed ? by_zero | equal(b, -1) : by_zero;
  const Value result = add_in_range(operation, a, select(traps, 1, b));
  if (operation.op == Op::Rem) return result;
  return is_signed ? select(traps, a * b, result) : select(by_zero, 0, result);
}

Value shift(const Operation& operation, Value x, Value count) {
  const Type type = operation.type.element;
  if (type == Type::Index)
    return cast(apply(operation.op, {cast(x, Type::Int64), cast(count, Type::Int64)}), type);
  const int last = bits_of(type) - 1;
  const bool keeps_sign = operation.op == Op::ShiftRight && !is_unsigned(type);
  if (const std::optional<Scalar> literal = count.literal()) {
    if (literal->bits == 0) return x;
    if (literal->bits <= static_cast<uint64_t>(last)) return apply(operation.op, {x, count});
    return keeps_sign ? x >> last : literal_like(x, 0);
  }
  if (in_range_row(operation) == nullptr) return {};
  const Value fits = equal(count & literal_like(x, ~last), 0);
  if (keeps_sign) return add_in_range(operation, x, select(fits, count, last));
  return select(fits, add_in_range(operation, x, count & last), 0);
}

Value saturate(Value x, Type to) {
  if (to == Type::Index) return cast(cast(x, Type::Int64), to);
  if (bits_of(to) < 32) return cast(cast(x, Type::Int32), to);
  const double limit = std::ldexp(1.0, bits_of(to) - (is_unsigned(to) ? 0 : 1));
  // Rounding can wait until the conversion, and become part of it, since no fraction is near a limit.
  const bool rounds = to == Type::Int32 && x.lanes() > 1 && x.instruction().op == Op::Round &&
                      x.builder->function()[x.instruction().operands[0]].op != Op::Variable;
  if (rounds) x.id = x.instruction().operands[0];
  const Value safe = select(x < limit, maximum(x, is_unsigned(to) ? 0 : -limit), 0);
  const Value whole = x.builder->convert(Op::Truncate, rounds ? apply(Op::Round, {safe}) : safe, to);
  return select(x >= limit, literal_like(x, identity_of(onnx2cpp::Op::Min, to)), whole);
}

Value convert(Value x, Type to) {
  const Type from = x.type().element;
  if (from == to) return x;
  if (to == Type::Bool) return ~equal(x, 0);
  if (from == Type::Bool) return select(x, literal_like(x, Scalar::from_int(to, 1)), 0);
  if (is_float(from)) return saturate(x, to);
  if (!is_float(to)) return bitcast(x, to);
  // UInt32 to Float32. Both halves convert exactly, so there is one rounding.
  const Value high = cast(bitcast(x >> 16, Type::Int32), to);
  return fma(high, 65536, cast(bitcast(x & 0xffff, Type::Int32), to));
}

/// PickMin and PickMax give their second operand if either is NaN.
Value float_extreme(Op op, Value a, Value b) {
  const auto is_number = [](Value x) { return x.literal() && !std::isnan(x.literal()->as_double()); };
  if (is_number(b)) std::swap(a, b);
  const Value picked = apply(op == Op::Min ? Op::PickMin : Op::PickMax, {a, b});
  return is_number(a) ? picked : select(equal(a, a), picked, a);
}

Value on_integers(const Operation& operation, Value a, Value b) {
  switch (operation.op) {
    case Op::Neg: return 0 - a;
    case Op::Abs: return is_unsigned(a.type().element) ? a : maximum(a, -a);
    case Op::Not: return a ^ literal_like(a, -1);
    case Op::Div:
    case Op::Rem: return divide(operation, a, b);
    case Op::ShiftLeft:
    case Op::ShiftRight: return shift(operation, a, b);
    case Op::LessEqual: return ~(b < a);
    case Op::Less: {
      const auto as_signed = [](Value x) { return bitcast(x ^ 0x80000000, Type::Int32); };
      const Value left = as_signed(a);
      return left < as_signed(b);
    }
    default: return {};
  }
}

Value call_library(const Operation& operation) {
  static const std::map<Op, std::string> kNames = {
      {Op::Sqrt, "sqrt"}, {Op::Floor, "floor"}, {Op::Ceil, "ceil"}, {Op::Round, "nearbyint"},
      {Op::Exp, "exp"},   {Op::Expm1, "expm1"}, {Op::Log, "log"},   {Op::Log1p, "log1p"},
      {Op::Tanh, "tanh"}, {Op::Erf, "erf"},     {Op::Sin, "sin"},   {Op::Cos, "cos"},
      {Op::Atan, "atan"}, {Op::Rem, "fmod"},    {Op::Pow, "pow"}};
  const Value x = operation.operands.front();
  if (operation.op == Op::Sigmoid) return 1 / (1 + apply(Op::Exp, {-x}));
  Instruction call{.op = Op::CallLibrary, .type = operation.type, .name = kNames.at(operation.op)};
  for (const Value operand : operation.operands) call.operands.push_back(operand.id);
  return operation.builder.add(std::move(call));
}

Value expand_whole(const Operation& operation) {
  const Values& operands = operation.operands;
  const Value a = operands.front();
  const Value b = operands.back();
  const Type type = b.type().element;
  if (operation.op == Op::MultiplyHigh || (operation.op >= Op::Dot && operation.op <= Op::MultiplyHighAdd))
    return expand_packed(operation);
  switch (operation.op) {
    case Op::Sqrt:
      // The generated root divides twice, so without vector division each lane's own root is quicker.
      if (a.lanes() > 1 && operation.table.find({Op::Div, type, type, a.lanes()}) == nullptr) return {};
      break;
    case Op::Cast: return convert(a, operation.type.element);
    case Op::Bitcast: return cast(a, operation.type.element);  // Between integers: the others have rows.
    case Op::Truncate: return {};
    case Op::Fma: return a * operands[1] + b;
    case Op::FmaLane:
      return fma(a, operation.builder.add(Op::SplatLane, operation.type, {operands[1]}, operation.immediate),
                 b);
    case Op::PickMin: return select(a < b, a, b);
    case Op::PickMax: return select(a > b, a, b);
    case Op::Select: {
      if (type == Type::Bool) return b ^ (a & (operands[1] ^ b));
      const Value if_true = bitcast(operands[1], Type::Float32);
      return bitcast(select(a, if_true, bitcast(b, Type::Float32)), type);
    }
    default: break;
  }
  if (type == Type::Bool) return operation.op == Op::Not ? a ^ 1 : ~(a ^ b);  // Or Equal.
  if (is_integer(type)) return on_integers(operation, a, b);
  if (operation.op == Op::Min || operation.op == Op::Max) return float_extreme(operation.op, a, b);
  return type == Type::Float64 ? call_library(operation) : expand_math(operation);
}

}  // namespace

Value expand_arithmetic(const Operation& operation) {
  if (const Value result = expand_whole(operation)) return result;
  if (operation.type.lanes == 1) {
    bug(fmt::format("no instruction for {} of {}", name_of(operation.op), name_of(operation.type.element)));
  }
  Builder& builder = operation.builder;
  Values lanes;
  for (int lane = 0; lane < operation.type.lanes; ++lane) {
    Values scalars;
    for (const Value x : operation.operands) scalars.push_back(builder.extract(x, lane));
    lanes.push_back(builder.add(operation.op, number(operation.type.element), scalars, operation.immediate));
  }
  return builder.add(Op::Pack, operation.type, lanes);
}

}  // namespace onnx2cpp::kernel
