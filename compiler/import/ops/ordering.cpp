#include "compiler/import/ops/ordering.h"

namespace onnx2cpp::importer {
namespace {

/// A stage of the sorting network gathers, which costs about as much as this many searches for a minimum.
constexpr int64_t kSearchesPerStage = 3;

Value last_axis_positions(Value keys) {
  return iota(*keys.builder, keys.dim(-1), position_type(keys.dim(-1) * 2));
}

/// Whether one pair of a key and a position sorts before another.
Value precedes(Value key, Value position, Value other_key, Value other_position) {
  return (key < other_key) | (equal(key, other_key) & (position < other_position));
}

/// Each round finds the least pair that follows the last round's, so the keys are only ever read.
Value search_repeatedly(Value keys, const Dim& count) {
  ir::Builder& builder = *keys.builder;
  const Value positions = last_axis_positions(keys);
  const Shape rows = join(extents_of(keys, 0, keys.rank() - 1), {1});
  const Values before_all = {full(builder, identity_of(Op::Max, keys.type()), rows),
                             full(builder, Scalar::from_int(positions.type(), -1), rows)};
  const Values results = builder.loop(count, before_all, [&](const Dim&, const Values& last) {
    const Value remains = precedes(last[0], last[1], keys, positions);
    const Value greatest = builder.constant(identity_of(Op::Min, keys.type()));
    const Value key = reduce(Op::Min, select(remains, keys, greatest), {-1}, true);
    const Value first = select(equal(key, last[0]), last[1] + 1, 0);
    const Value matches = equal(keys, key) & (positions >= first);
    const Value position = reduce(Op::Min, select(matches, positions, keys.dim(-1).max()), {-1}, true);
    return ir::Trip{{key, position}, {squeeze(position, -1)}};
  });
  return move_axis(results.back(), 0, -1);
}

/// A bitonic network in which every comparison points the same way, so that it sorts any extent:
/// an element whose partner lies past the end stays where it is.
struct Network {
  std::vector<int64_t> masks;  ///< In stage s, element i is compared with element i ^ masks[s].
  Dim stages;                  ///< How many of them the extent needs at run time.

  explicit Network(const Dim& extent) {
    for (int64_t half = 1, level = 1; half < extent.max(); half *= 2, ++level) {
      masks.push_back(2 * half - 1);
      for (int64_t distance = half / 2; distance > 0; distance /= 2) masks.push_back(distance);
      stages += clamp(extent - half, 0, 1) * level;
    }
  }
};

Value sort_by_network(Value keys, const Network& network) {
  ir::Builder& builder = *keys.builder;
  const Value own = last_axis_positions(keys);
  const Value masks =
      builder.constant(ir::Array::from_ints(own.type(), {length(network.masks)}, network.masks));
  const Values unsorted = {keys, broadcast_to(own, keys.shape())};
  return builder.loop(network.stages, unsorted, [&](const Dim& stage, const Values& now) {
    const Value partner = own ^ pick(masks, 0, stage);
    const Value key = take(now[0], partner, -1);
    const Value position = take(now[1], partner, -1);
    const Value swaps = (precedes(key, position, now[0], now[1]) ^ (partner < own)) &
                        (partner < extent_like(own, keys.dim(-1)));
    return ir::Trip{{select(swaps, key, now[0]), select(swaps, position, now[1])}, {}};
  })[1];
}

}  // namespace

Value sort_keys(Value x) {
  if (bytes_of(x.type()) < 4) return cast(x, Type::Int32);
  const Type type = bytes_of(x.type()) == 4 ? Type::Int32 : Type::Int64;
  const Value bits = bitcast(x, type);
  const Value sign = x.builder->constant(identity_of(Op::Max, type));
  if (!is_float(x.type())) return is_unsigned(x.type()) ? bits ^ sign : x;
  return select(is_nan(x), ~sign, select(bits < 0, sign - bits, bits));
}

Value least_positions(Value keys, const Dim& count) {
  if (keys.dim(-1).max() <= 1 || count == 0)
    return slice(broadcast_to(last_axis_positions(keys), keys.shape()), -1, 0, count);
  const Network network(keys.dim(-1));
  if (count.max() <= kSearchesPerStage * length(network.masks)) return search_repeatedly(keys, count);
  return slice(sort_by_network(keys, network), -1, 0, count);
}

Value true_positions(Value mask) {
  ir::Builder& builder = *mask.builder;
  const Dim extent = mask.dim(0);
  const Type type = position_type(extent);
  if (const std::optional<Scalar> all = uniform_value(*mask.node))
    return iota(builder, all->bits != 0 ? extent : 0, type);
  if (const std::optional<ir::Array> known = known_array(mask)) {
    std::vector<int64_t> positions;
    for (int64_t i = 0; i < known->size(); ++i) {
      if (known->at(i).bits != 0) positions.push_back(i);
    }
    return builder.constant(ir::Array::from_ints(type, {std::ssize(positions)}, positions));
  }
  // Those that are false all go to one spare slot at the end.
  const Value ones = cast(mask, type);
  const Value slots = select(mask, builder.prefix(Op::Add, ones, 0) - 1, extent_like(ones, extent));
  const Value packed = builder.scatter(full(builder, {type}, {extent + 1}), iota(builder, extent, type),
                                       {Affine()}, {0}, {slots});
  return slice(packed, 0, 0, builder.bind(sum(ones, {0}, false), 0, extent.max()));
}

}  // namespace onnx2cpp::importer
