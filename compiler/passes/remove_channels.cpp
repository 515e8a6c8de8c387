// Training leaves channels whose weights all quantize to zero. Such a channel is a constant, which the next
// product can take into its bias, and a channel that nothing reads need not be made. Sums of integers make
// both exact; floats are left alone, since zero times infinity is not zero.
#include <algorithm>
#include <numeric>

#include "compiler/base/arithmetic.h"
#include "compiler/ir/evaluator.h"
#include "compiler/ir/ops.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"

namespace onnx2cpp::passes {
namespace {

using namespace ir;

/// For each channel, its value if that is the same everywhere. Empty if none is.
using Constants = std::vector<std::optional<Scalar>>;

/// Dot products take this many channels at a time, so fewer would gain nothing.
constexpr int64_t kGroup = 4;

bool is_byte_product(const Node& node) {
  return node.is<Contract>() && bytes_of(node.operands[0]->type) <= 2 &&
         bytes_of(node.operands[1]->type) == 1 && is_known(*node.operands[1]);
}

/// The operand's axis that is the whole of `axis` of the space, if no other depends on that. Otherwise -1.
int axis_behind(const IndexMap& map, const Shape& operand, const Shape& space, int along) {
  const auto found = std::ranges::find(map, axis(along));
  const auto uses =
      std::ranges::count_if(map, [&](const Affine& coordinate) { return coordinate.uses(along); });
  return found != map.end() && uses == 1 && operand[found - map.begin()] == space[along]
             ? static_cast<int>(found - map.begin())
             : -1;
}

bool is_padded(const IndexMap& map, const Shape& operand, const Shape& space) {
  return !std::ranges::equal(map, operand, [&](const Affine& coordinate, const Dim& extent) {
    return coordinate.stays_within(extent, space);
  });
}

const IndexMap* map_of(const Node& node, int operand) {
  if (const auto* view = node.as<View>()) return &view->map;
  if (const auto* reduce = node.as<Reduce>()) return &reduce->map;
  return is_byte_product(node) ? &node.as<Contract>()->maps[operand] : nullptr;
}

/// For each position on one axis of the weights, whether all those there are zero.
std::vector<bool> zero_slices(Value weights, int along) {
  const Array values = known_values(*weights.node);
  const int64_t count = values.shape()[along];
  const int64_t run = row_major_address(weights.shape()).stride(along).value();
  std::vector<bool> is_zero(count, true);
  for (int64_t at = 0; at < values.size(); at += run) {
    if (std::ranges::any_of(values.bytes().subspan(at, run),
                            [](std::byte each) { return each != std::byte{0}; }))
      is_zero[at / run % count] = false;
  }
  return is_zero;
}

class Pruner {
 public:
  explicit Pruner(const Candidate& candidate) : candidate_(candidate), builder_(candidate.builder) {}

  /// The product, without the input channels that it can do without.
  Value product(const Contract& contract, Type type, const Shape& shape, Value data, Value weights) {
    Shape space = shape;
    space.insert(space.end(), contract.window.begin(), contract.window.end());
    for (int depth = length(shape); depth < length(space); ++depth) {
      const int channels = axis_behind(contract.maps[0], data.shape(), space, depth);
      const int rows = axis_behind(contract.maps[1], weights.shape(), space, depth);
      if (channels < 0 || rows < 0) continue;
      Constants known = constants(data, channels);
      known.resize(space[depth].value());
      if (is_padded(contract.maps[0], data.shape(), space) ||
          is_padded(contract.maps[1], weights.shape(), space))
        std::ranges::replace_if(
            known, [](const auto& value) { return value && value->bits != 0; }, std::nullopt);
      const std::vector<int64_t> kept = needed(known, zero_slices(weights, rows));
      const std::optional<Value> fewer =
          kept.size() < known.size() ? keep(data, channels, kept) : std::nullopt;
      if (!fewer) continue;

      const Array removed(data.type(), {space[depth].value()});
      for (int64_t i = 0; i < removed.size(); ++i) {
        if (known[i] && !std::ranges::binary_search(kept, i)) removed.set(i, *known[i]);
      }
      Shape varying = shape;
      for (int i = 0; i < length(shape); ++i) varying[i] = uses_axis(contract.maps[1], i) ? shape[i] : 1;
      const Value bias = builder_.contract(builder_.constant(removed), weights, varying, contract.window,
                                           {axis(depth)}, contract.maps[1], type);
      Contract smaller = contract;
      smaller.window[depth - length(shape)] = length(kept);
      return builder_.add(smaller, type, shape, {*fewer, pick_known(weights, rows, kept)}) + bias;
    }
    return builder_.add(contract, type, shape, {data, weights});
  }

 private:
  static std::vector<int64_t> needed(const Constants& known, const std::vector<bool>& unread) {
    std::vector<int64_t> all(known.size());
    std::iota(all.begin(), all.end(), 0);
    const auto spare = std::ranges::stable_partition(all, [&](int64_t i) { return !known[i] && !unread[i]; });
    all.resize(std::min(ceil_div(std::max<int64_t>(spare.begin() - all.begin(), 1), kGroup).value() * kGroup,
                        std::ssize(all)));
    std::ranges::sort(all);
    return all;
  }

  Value pick_known(Value x, int along, const std::vector<int64_t>& kept) {
    return take(x, builder_.constant(Array::from_ints(Type::Int32, {std::ssize(kept)}, kept)), along);
  }

  const Constants& constants(Value x, int along) {
    const std::pair key(x.node, along);
    if (!constants_.contains(key)) {
      Constants found = find_constants(x, along);
      if (std::ranges::none_of(found, &std::optional<Scalar>::has_value)) found.clear();
      constants_[key] = std::move(found);
    }
    return constants_[key];
  }

  Constants find_constants(Value x, int along) {
    const Node& node = *x.node;
    const int64_t count = x.dim(along).value();
    if (const std::optional<Scalar> value = uniform_value(node)) return Constants(count, value);
    Constants found;
    if (const auto* constant = node.as<Constant>()) {
      for (int64_t i = 0; i < count && constant->values.size() == count; ++i)
        found.emplace_back(constant->values.at(i));
      return found;
    }
    if (node.is<Map>() || (node.is<Concat>() && node.as<Concat>()->axis != along))
      return combine_operands(x, along);
    const IndexMap* map = map_of(node, 0);
    if (map == nullptr) return found;
    const Shape space = iteration_space(node);
    if (const int source = axis_behind(*map, x.operand(0).shape(), space, along); source >= 0)
      found = constants(x.operand(0), source);
    if (node.is<View>()) return found;
    // Of sums and pools, only those of zeros are taken.
    if (node.is<Reduce>() && node.as<Reduce>()->combine != Op::Add) return {};
    found.resize(count);
    const int columns =
        node.is<Contract>() ? axis_behind(*map_of(node, 1), x.operand(1).shape(), space, along) : -1;
    const std::vector<bool> is_zero =
        columns < 0 ? std::vector<bool>(count) : zero_slices(x.operand(1), columns);
    for (int64_t i = 0; i < count; ++i)
      found[i] = is_zero[i] || (found[i] && found[i]->bits == 0) ? std::optional(Scalar{node.type, 0})
                                                                 : std::nullopt;
    return found;
  }

  Constants combine_operands(Value x, int along) {
    std::vector<std::vector<Scalar>> values(x.dim(along).value());
    for (int k = 0; k < length(x.node->operands); ++k) {
      const Constants& operand = constants(x.operand(k), along);
      if (operand.empty()) return {};
      for (size_t i = 0; i < values.size(); ++i) {
        if (operand[i]) values[i].push_back(*operand[i]);
      }
    }
    Constants found(values.size());
    for (size_t i = 0; i < values.size(); ++i) {
      if (values[i].size() < x.node->operands.size()) continue;
      if (const auto* map = x.node->as<Map>()) {
        found[i] = compute(map->op, x.type(), values[i]);
      } else if (std::ranges::count(values[i], values[i][0]) == length(values[i])) {
        found[i] = values[i][0];
      }
    }
    return found;
  }

  /// `x` with only the `kept` channels, if what makes it can make just those.
  std::optional<Value> keep(Value x, int along, const std::vector<int64_t>& kept) {
    const Node& node = *x.node;
    if (node.is<Constant>()) return pick_known(x, along, kept);
    const bool is_elementwise = node.is<Map>() || (node.is<Concat>() && node.as<Concat>()->axis != along);
    if ((candidate_.is_shared(x) && !viewed(node).is<Constant>()) ||
        (!is_elementwise && map_of(node, 0) == nullptr))
      return std::nullopt;
    Values operands;
    for (int k = 0; k < length(node.operands); ++k) {
      std::optional<Value> operand = x.operand(k);
      if (is_elementwise || uses_axis(*map_of(node, k), along)) {
        const int source =
            is_elementwise ? along
                           : axis_behind(*map_of(node, k), operand->shape(), iteration_space(node), along);
        if (source < 0) return std::nullopt;
        operand = is_known(*operand->node) && node.is<Contract>() ? pick_known(*operand, source, kept)
                                                                  : keep(*operand, source, kept);
      }
      if (!operand) return std::nullopt;
      operands.push_back(*operand);
    }
    Shape shape = node.shape;
    shape[along] = length(kept);
    builder_.set_origin(node.origin);
    const auto* contract = node.as<Contract>();
    const Value result = contract != nullptr ? product(*contract, node.type, shape, operands[0], operands[1])
                                             : builder_.add(node.primitive, node.type, shape, operands);
    builder_.set_origin(candidate_.node.origin);
    return result;
  }

  const Candidate& candidate_;
  Builder& builder_;
  std::map<std::pair<const Node*, int>, Constants> constants_;
};

}  // namespace

Graph remove_channels(const Graph& graph) {
  return rewrite(graph, [](const Candidate& candidate) -> std::optional<Value> {
    const Node& node = candidate.node;
    if (!is_byte_product(node)) return std::nullopt;
    return Pruner(candidate).product(*node.as<Contract>(), node.type, node.shape, candidate.operands[0],
                                     candidate.operands[1]);
  });
}

}  // namespace onnx2cpp::passes
