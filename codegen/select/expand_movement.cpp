// Expands the operations that move numbers between lanes and memory.
#include <algorithm>

#include "codegen/select/expand.h"

namespace onnx2cpp::kernel {
namespace {

constexpr int kLaneBytes = 4;

/// The float16 whose bits are the Int32 `half`. No step has a subnormal Float32, which CPUs may flush to
/// zero.
Value widen_half(Value half) {
  constexpr int kLeastNormal = 0x400;
  constexpr int kInfinity = 0x7c00;
  constexpr int kRebias = (127 - 15) << 23;
  const Value size = half & 0x7fff;
  const Value normal = (size << 13) + kRebias;
  const Value large = select(size < kInfinity, normal, normal + kRebias);
  const Value small = bitcast(cast(size, Type::Float32) * 0x1p-24, Type::Int32);
  const Value positive = select(size < kLeastNormal, small, large);
  return bitcast(positive | ((half ^ size) << 16), Type::Float32);
}

/// A memory operation, and the means to reach the elements near its start.
class Access {
 public:
  explicit Access(const Operation& operation)
      : operation_(operation),
        builder_(operation.builder),
        pointer_(operation.operands[0]),
        index_(operation.operands[1]),
        type_(has_effect(operation.op) ? operation.operands[2].type() : operation.type),
        element_bytes_(bytes_of(pointer_.type().element)) {}

  Value expand() {
    const Values& operands = operation_.operands;
    switch (operation_.op) {
      case Op::LoadFirst: return load_first(operands[2]);
      case Op::StoreFirst: return store_first(operands[2], operands[3]);
      case Op::LoadStrided: return load_strided(literal_of(operands[2]), operands[3]);
      case Op::StoreStrided: return store_strided(operands[2], literal_of(operands[3]), operands[4]);
      case Op::LoadIndexed: return load_indexed(operands[2]);
      case Op::LoadNarrow: return cast(at(0, Op::Load, number(narrow_scalar())), Type::Int32);
      case Op::LoadHalf:
        return widen_half(
            at(0, Op::LoadNarrow, number(Type::Int32, type_.lanes), {index_literal(type_.lanes)}));
      case Op::LoadRepeated:
        ensure(type_ != floats(), "the target has no repeating loads");
        return bitcast(at(0, Op::LoadRepeated, floats(), {operands[2]}), type_.element);
      case Op::StoreNarrow: return at(0, Op::Store, {}, {cast(operands[2], narrow_scalar())});
      default: bug("the target has no such vectors in memory");
    }
  }

 private:
  static int literal_of(Value count) {
    ensure(count.literal().has_value(), "a count of lanes is not a literal");
    return static_cast<int>(count.literal()->as_int());
  }

  Type narrow_scalar() const {
    ensure(type_.lanes == 1, "the target has no such narrow access");
    return pointer_.type().element;
  }

  /// An operation that starts `elements` further on.
  Value at(int64_t elements, Op op, ValueType type, const Values& rest = {}, Value index = {}) {
    Values operands = {pointer_, index ? index : index_};
    operands.insert(operands.end(), rest.begin(), rest.end());
    return builder_.add(op, type, operands, operation_.immediate + elements);
  }

  Value at_lane(int lane, Value stride, Op op, ValueType type, const Values& rest = {}) {
    if (lane == 0) return at(0, op, type, rest);
    if (stride.literal()) return at(lane * stride.literal()->as_int(), op, type, rest);
    return at(0, op, type, rest, index_ + stride * lane);
  }

  Value index_literal(int64_t value) { return builder_.literal(Scalar::from_int(Type::Index, value)); }
  ValueType floats() const { return number(Type::Float32, type_.lanes); }
  bool is_whole(Value count) const {
    return type_.lanes == 1 || (count.literal() && count.literal()->as_int() == type_.lanes);
  }

  /// A stride in elements as a stride in lanes, or 0 if it is not a positive whole number of them.
  int64_t stride_in_lanes(Value stride) const {
    if (!stride.literal() || element_bytes_ > kLaneBytes) return 0;
    const int64_t bytes = stride.literal()->as_int() * element_bytes_;
    return bytes > 0 && bytes % kLaneBytes == 0 ? bytes / kLaneBytes : 0;
  }

  Value load_first(Value count) {
    if (is_whole(count)) return at(0, Op::Load, type_);
    ensure(type_ != floats(), "the target has no masked loads");
    return bitcast(at(0, Op::LoadFirst, floats(), {count}), type_.element);
  }

  Value store_first(Value x, Value count) {
    if (is_whole(count)) return at(0, Op::Store, {}, {x});
    ensure(type_ != floats(), "the target has no masked stores");
    return at(0, Op::StoreFirst, {}, {bitcast(x, Type::Float32), count});
  }

  /// The vectors that cover `span` lanes from the start, and nothing beyond them.
  Values load_span(int64_t span) {
    Values vectors;
    for (int64_t first = 0; first < span; first += type_.lanes) {
      const Value count = index_literal(std::min<int64_t>(type_.lanes, span - first));
      const int64_t elements = first * kLaneBytes / element_bytes_;
      vectors.push_back(is_whole(count) ? at(elements, Op::Load, type_)
                                        : at(elements, Op::LoadFirst, type_, {count}));
    }
    return vectors;
  }

  /// Every `stride`th lane of `vectors`, for a power of two.
  Value take_evens(Values vectors, int64_t stride) {
    for (; stride > 1; stride /= 2) {
      Values halved;
      for (int i = 0; i < length(vectors); i += 2) {
        halved.push_back(
            builder_.add(Op::Evens, type_, {vectors[i], vectors[std::min(i + 1, length(vectors) - 1)]}));
      }
      vectors = halved;
    }
    return vectors.front();
  }

  /// Every `stride`th lane of `vectors`. Each shuffle adds the lanes of one more vector.
  Value take_any(const Values& vectors, int64_t stride) {
    const int lanes = type_.lanes;
    Value result = vectors.front();
    for (int next = 1; next < std::max(length(vectors), 2); ++next) {
      Values operands = {result, vectors[std::min(next, length(vectors) - 1)]};
      for (int lane = 0; lane < lanes; ++lane) {
        const int64_t vector = lane * stride / lanes;
        const int64_t within = lane * stride % lanes;
        const int64_t source = vector == next ? lanes + within : next == 1 ? within : lane;
        operands.push_back(builder_.literal(Scalar::from_int(Type::Int32, source)));
      }
      result = builder_.add(Op::Shuffle, type_, operands);
    }
    return result;
  }

  Value gather_strided(int count, Value stride) {
    Values offsets;
    for (int lane = 0; lane < type_.lanes; ++lane) {
      const int64_t steps = std::min(lane, count - 1) * (stride.literal() ? stride.literal()->as_int() : 1);
      offsets.push_back(builder_.literal(Scalar::from_int(Type::Int32, steps)));
    }
    const Value vector = builder_.add(Op::Pack, number(Type::Int32, type_.lanes), offsets);
    return at(0, Op::LoadIndexed, type_, {stride.literal() ? vector : vector * cast(stride, Type::Int32)});
  }

  Value load_strided(int count, Value stride) {
    const int lanes = type_.lanes;
    const ValueType scalar = number(type_.element);
    if (count == 1 || (stride.literal() && stride.literal()->as_int() == 0)) {
      return builder_.splat(at(0, Op::Load, scalar), lanes);
    }
    // Helium has no shuffles, and its gathers are as quick as its scalar loads.
    if (operation_.table.target.has("mve.fp") && element_bytes_ == kLaneBytes && stride_in_lanes(stride) != 1)
      return gather_strided(count, stride);
    if (const int64_t step = stride_in_lanes(stride)) {
      const int64_t span = (count - 1) * step + 1;
      if (step == 1 || step == 2 || (step == 4 && lanes > 4)) return take_evens(load_span(span), step);
      const bool shuffles =
          operation_.table.find({Op::Shuffle, Type::Float32, Type::Float32, lanes}) != nullptr;
      if (shuffles && 2 * step <= lanes) return take_any(load_span(span), step);
    }
    // Hardware gathers are slower than this on AMD, and on Intel since the fix for Downfall.
    Values scalars(lanes, builder_.literal(scalar, 0));
    for (int lane = 0; lane < count; ++lane) scalars[lane] = at_lane(lane, stride, Op::Load, scalar);
    return builder_.add(Op::Pack, type_, scalars);
  }

  Value store_strided(Value x, int count, Value stride) {
    if (type_.lanes == 1) return at(0, Op::Store, {}, {x});
    if (stride_in_lanes(stride) == 1) return at(0, Op::StoreFirst, {}, {x, index_literal(count)});
    for (int lane = 0; lane < count; ++lane)
      at_lane(lane, stride, Op::Store, {}, {builder_.extract(x, lane)});
    return {};
  }

  Value load_indexed(Value offsets) {
    const auto load = [&](Value offset) {
      return at(0, Op::Load, number(type_.element), {}, index_ + cast(offset, Type::Index));
    };
    if (type_.lanes == 1) return load(offsets);
    if (element_bytes_ == kLaneBytes &&
        operation_.table.find({Op::LoadIndexed, Type::Float32, Type::Float32, type_.lanes}) != nullptr) {
      return bitcast(at(0, Op::LoadIndexed, floats(), {offsets}), type_.element);
    }
    Values scalars;
    for (int lane = 0; lane < type_.lanes; ++lane) scalars.push_back(load(builder_.extract(offsets, lane)));
    return builder_.add(Op::Pack, type_, scalars);
  }

  const Operation& operation_;
  Builder& builder_;
  Value pointer_;
  Value index_;
  ValueType type_;  ///< Of the value that is moved.
  int element_bytes_;
};

}  // namespace

Value expand_access(const Operation& operation) {
  return operation.op == Op::Prefetch ? Value() : Access(operation).expand();
}

Value expand_shuffle(const Operation& operation) {
  Builder& builder = operation.builder;
  const Op op = operation.op;
  Values operands = operation.operands;
  const int lanes = operation.type.lanes;
  const Type type = operation.type.element;
  if (lanes == 1 && operands.front().lanes() == 1) {
    return op == Op::ZipHigh || op == Op::Odds ? operands[1] : operands[0];
  }
  if (type == Type::Float32) {
    ensure(op >= Op::ZipLow || op == Op::SplatLane, "the target has no vectors of this width");
    if (op == Op::SplatLane)
      return builder.splat(builder.extract(operands[0], static_cast<int>(operation.immediate)), lanes);
    Values scalars;
    for (int lane = 0; lane < lanes; ++lane) {
      const auto source = op == Op::Shuffle ? static_cast<int>(operands[lane + 2].literal()->as_int())
                                            : source_lane(op, lanes, lane);
      scalars.push_back(builder.extract(operands[source / lanes], source % lanes));
    }
    return builder.add(Op::Pack, operation.type, scalars);
  }
  // Masks move as integers, and integers as floats.
  const Type carrier = type == Type::Bool ? Type::Int32 : Type::Float32;
  const auto change = type == Type::Bool ? cast : bitcast;
  const int moved = op == Op::Shuffle ? 2 : length(operands);
  for (int i = 0; i < moved; ++i) operands[i] = change(operands[i], carrier);
  return change(builder.add(op, number(carrier, lanes), operands, operation.immediate), type);
}

}  // namespace onnx2cpp::kernel
