#include <algorithm>

#include "compiler/ir/ops.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"

namespace onnx2cpp::passes {
namespace {

using namespace ir;

/// The product over `count` positions of window axis `depth`, from `first`. `data` starts at `data_first`.
Value partial_product(const Candidate& candidate, int depth, const Dim& first, const Dim& count, Value data,
                      const Dim& data_first) {
  const Node& node = candidate.node;
  Contract part = *node.as<Contract>();
  part.window[depth - node.rank()] = count;
  for (const int side : {0, 1}) {
    for (Affine& coordinate : part.maps[side])
      coordinate = coordinate + coordinate.stride(depth) * (side == 0 ? first - data_first : first);
  }
  // Along an axis on which the data only repeats, the sum is made once.
  Shape shape = node.shape;
  const Shape space = iteration_space(node);
  if (const auto* view = data.node->as<View>()) {
    const IndexMap source = compose(view->map, part.maps[0]);
    for (int i = 0; i < node.rank(); ++i) {
      const auto pads = [&](int k) {
        return part.maps[0][k].uses(i) && !part.maps[0][k].stays_within(data.dim(k), space);
      };
      if (!uses_axis(source, i) && !uses_axis(part.maps[1], i) &&
          std::ranges::none_of(natural_order(data.rank()), pads))
        shape[i] = 1;
    }
  }
  return broadcast_to(candidate.builder.add(part, node.type, shape, {data, candidate.operands[1]}),
                      node.shape);
}

/// The window axis that is the whole of the data's axis `along`, and no part of another. Otherwise -1.
int depth_along(const Node& node, int along) {
  const IndexMap& map = node.as<Contract>()->maps[0];
  const int depth = map[along].rank() - 1;
  const bool is_whole = depth >= node.rank() && map[along] == axis(depth) &&
                        iteration_space(node)[depth] == node.operands[0]->shape[along];
  return is_whole && std::ranges::count_if(map, [&](const Affine& each) { return each.uses(depth); }) == 1
             ? depth
             : -1;
}

/// Channels that are the same at every pixel, as those of a global pool are, add only a bias.
std::optional<Value> split_off_repeats(const Candidate& candidate) {
  const Value data = candidate.operands[0];
  const auto* concat = data.node->as<Concat>();
  const int depth = concat != nullptr ? depth_along(candidate.node, concat->axis) : -1;
  const auto repeats = [](const Node* part) {
    return part->is<View>() &&
           element_count(part->operands[0]->shape).max() * 16 <= element_count(part->shape).max();
  };
  if (depth < 0 || candidate.is_shared(data) || data.node->operands.size() != 2 ||
      std::ranges::none_of(data.node->operands, repeats))
    return std::nullopt;
  const Dim middle = data.operand(0).dim(concat->axis);
  const auto part = [&](int k) {
    const Dim first = k == 0 ? 0 : middle;
    return partial_product(candidate, depth, first, data.operand(k).dim(concat->axis), data.operand(k),
                           first);
  };
  const int repeated = repeats(data.node->operands[0]) ? 0 : 1;
  const Value bias = part(repeated);
  return part(1 - repeated) + bias;
}

/// The weights for one register tile should stay in the second-level cache, with the next tile's and the
/// data.
std::optional<Value> split_deep_sum(const Candidate& candidate, const Target& target) {
  constexpr int64_t kFewestPixels = 24;
  constexpr int64_t kTileVectors = 4;
  const Node& node = candidate.node;
  const Contract& contract = *node.as<Contract>();
  int64_t pixels = 1;
  int64_t columns = 1;
  for (int i = 0; i < node.rank(); ++i)
    (uses_axis(contract.maps[1], i) ? columns : pixels) *= node.shape[i].max();
  const int64_t panel_bytes =
      element_count(contract.window).max() * std::min(columns, kTileVectors * target.max_lanes) * 4;
  const int64_t parts = ceil_div(panel_bytes, target.l2_bytes / 8).value();
  // Two parts are worth their extra pass only where they also make all the data fit.
  const int64_t data_bytes = pixels * element_count(contract.window).max() * 4;
  if (parts < (data_bytes > target.l2_bytes / 2 && data_bytes <= target.l2_bytes ? 2 : 3) ||
      pixels < kFewestPixels || columns < 2 * target.max_lanes)
    return std::nullopt;
  for (int along = 0; along < candidate.operands[0].rank(); ++along) {
    const int depth = depth_along(node, along);
    const Dim& extent = candidate.operands[0].dim(along);
    if (depth < 0 || !extent.is_constant() || extent.value() < parts * target.max_lanes) continue;
    const int64_t step = ceil_div(extent, parts * target.max_lanes).value() * target.max_lanes;
    Value sum;
    for (int64_t first = 0; first < extent.value(); first += step) {
      const Value part =
          partial_product(candidate, depth, first, min(extent - first, step), candidate.operands[0], 0);
      sum = sum ? part + sum : part;
    }
    return sum;
  }
  return std::nullopt;
}

}  // namespace

Graph split_sums(const Graph& graph, const Target& target) {
  return rewrite(graph, [&](const Candidate& candidate) -> std::optional<Value> {
    const Node& node = candidate.node;
    if (!node.is<Contract>() || node.operands[0]->type != Type::Float32 || !is_known(*node.operands[1]))
      return std::nullopt;
    if (const std::optional<Value> sum = split_off_repeats(candidate)) return sum;
    return target.max_lanes > 1 && !target.is_microcontroller() ? split_deep_sum(candidate, target)
                                                                : std::nullopt;
  });
}

}  // namespace onnx2cpp::passes
