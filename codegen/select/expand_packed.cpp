// Expands the operations on the bytes and halves of Int32s.
#include "codegen/select/expand.h"

namespace onnx2cpp::kernel {
namespace {

Value signed_byte(Value x, int64_t position) { return (x << static_cast<double>(24 - 8 * position)) >> 24; }
Value unsigned_byte(Value x, int position) { return (x >> (8 * position)) & 0xff; }
Value signed_half(Value x, bool is_high) { return (is_high ? x : x << 16) >> 16; }
Value join_halves(Value low, Value high) {
  const Value kept = low & 0xffff;
  return kept | (high << 16);
}

bool has_row(const Operation& operation, Op op, int variant = kGeneral) {
  return operation.table.find({op, Type::Int32, Type::Int32, operation.type.lanes, variant}) != nullptr;
}

Value dot(const Operation& operation, Value sum, Value a, Value b) {
  Builder& builder = operation.builder;
  const bool is_signed = operation.immediate != 0;
  const int other_sign = is_signed ? 0 : 1;
  if (has_row(operation, Op::Dot, other_sign)) {
    // Flipping the top bit of a byte and reading it with the other sign adds what 0x80 then reads as.
    const Value tops = builder.literal(Scalar::from_int(Type::Int32, 0x80808080), sum.lanes());
    const Value excess = builder.compute(Op::Dot, {builder.literal(sum.type(), 0), tops, b}, other_sign);
    return builder.compute(Op::Dot, {sum, a ^ tops, b}, other_sign) - excess;
  }
  if (is_signed && has_row(operation, Op::DualMultiplyAdd)) {
    for (const int pair : {0, 1}) {
      sum = builder.compute(Op::DualMultiplyAdd, {sum, builder.compute(Op::WidenPair, {a}, pair),
                                                  builder.compute(Op::WidenPair, {b}, pair)});
    }
    return sum;
  }
  for (int i = 0; i < 4; ++i) {
    const Value factor = is_signed ? signed_byte(a, i) : unsigned_byte(a, i);
    sum = sum + factor * signed_byte(b, i);
  }
  return sum;
}

Value dot_all(Value sum, Value a, Value b) {
  Builder& builder = *sum.builder;
  const Value dots = builder.compute(Op::Dot, {builder.literal(a.type(), 0), a, b}, 1);
  for (int lane = 0; lane < a.lanes(); ++lane) sum = sum + builder.extract(dots, lane);
  return sum;
}

Value half_product(Value a, bool high_of_a, Value b, bool high_of_b) {
  const Value factor = signed_half(a, high_of_a);
  return factor * signed_half(b, high_of_b);
}

/// Long multiplication in 16-bit digits, of which the high ones are signed.
Value multiply_high(Value a, Value b) {
  const Value a_low = a & 0xffff;
  const Value b_low = b & 0xffff;
  const Value carry = bitcast(bitcast(a_low * b_low, Type::UInt32) >> 16, Type::Int32);
  const Value first = (a >> 16) * b_low + carry;
  const Value crossed = a_low * (b >> 16);
  const Value second = crossed + (first & 0xffff);
  const Value top = half_product(a, true, b, true);
  const Value partial = top + (first >> 16);
  return partial + (second >> 16);
}

Value clamped(Value x, int bits) {
  const double limit = 1 << (bits - 1);
  return apply(Op::Min, {apply(Op::Max, {x, -limit}), limit - 1});
}

/// The low halves of a's lanes and then b's, two to a lane.
Value low_halves(Value a, Value b) {
  const Value evens = apply(Op::Evens, {a, b});
  return join_halves(evens, apply(Op::Odds, {a, b}));
}

Value clamped_bytes(Value halves) {
  const Value low = clamped(signed_half(halves, false), 8) & 0xff;
  return low | (clamped(signed_half(halves, true), 8) << 8);
}

/// The dot products of each two lanes of `weights` with the first two of four in `data`, twice over.
Value dot_with_pair(Value weights, Value data) {
  Builder& builder = *data.builder;
  Values lanes;
  for (int lane = 0; lane < data.lanes(); ++lane)
    lanes.push_back(builder.extract(data, lane / 4 * 4 + lane % 2));
  const Value repeated = builder.add(Op::Pack, data.type(), lanes);
  const Value dots = builder.compute(Op::Dot, {builder.literal(data.type(), 0), weights, repeated}, 1);
  const Value evens = apply(Op::Evens, {dots, dots});
  return evens + apply(Op::Odds, {dots, dots});
}

/// Only vectors have the operations on float16.
Value in_a_vector(const Operation& operation) {
  ensure(operation.type.lanes == 1 && operation.table.target.half_arithmetic, "the target has no float16");
  const int lanes = operation.table.target.min_lanes;
  Values vectors;
  for (const Value x : operation.operands) vectors.push_back(operation.builder.splat(x, lanes));
  return operation.builder.extract(
      operation.builder.add(operation.op, number(operation.type.element, lanes), vectors), 0);
}

}  // namespace

Value expand_packed(const Operation& operation) {
  const Values& operands = operation.operands;
  const Value first = operands.front();
  const Value last = operands.back();
  const int64_t n = operation.immediate;
  switch (operation.op) {
    case Op::Dot: return dot(operation, first, operands[1], last);
    case Op::DotAll: return dot_all(first, operands[1], last);
    case Op::DotPairs: {
      const Value with_first = dot_with_pair(operands[1], operands[2]);
      return first + apply(Op::ZipLow, {with_first, dot_with_pair(operands[1], last)});
    }
    case Op::PackHalves: {
      const Value low = clamped(first, 16);
      return low_halves(low, clamped(last, 16));
    }
    case Op::AddHalves: {
      const auto sum = [&](bool is_high) {
        const Value half = signed_half(first, is_high);
        return clamped(half + signed_half(last, is_high), 16);
      };
      const Value low = sum(false);
      return join_halves(low, sum(true));
    }
    case Op::PackBytes: {
      const Value low = clamped_bytes(first);
      return low_halves(low, clamped_bytes(last));
    }
    case Op::ToFloat16:
    case Op::FmaFloat16:
    case Op::SumFloat16: return in_a_vector(operation);
    case Op::WidenPair: {
      const Value low = signed_byte(first, n);
      return join_halves(low, signed_byte(first, n + 2));
    }
    case Op::WidenPairAdd: {
      const Value low = first + signed_byte(last, n);
      const Value high = first >> 16;
      return join_halves(low, high + signed_byte(last, n + 2));
    }
    case Op::DualMultiplyAdd: {
      const Value sum = first + half_product(operands[1], false, last, false);
      return sum + half_product(operands[1], true, last, true);
    }
    case Op::HalfMultiplyAdd: return first + half_product(operands[1], (n & 1) != 0, last, (n & 2) != 0);
    case Op::MultiplyHigh: return multiply_high(first, last);
    case Op::MultiplyHighAdd: return first + apply(Op::MultiplyHigh, {operands[1], last});
    default: bug("selection made an operation that has no row");
  }
}

}  // namespace onnx2cpp::kernel
