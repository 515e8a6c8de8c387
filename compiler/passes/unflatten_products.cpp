#include "compiler/passes/unflatten_products.h"

#include "compiler/passes/passes.h"

namespace onnx2cpp::passes {

using namespace ir;

std::optional<Value> unflatten(const Candidate& candidate, int side) {
  const Node& node = candidate.node;
  const auto* contract = node.as<Contract>();
  const Shape space = iteration_space(node);
  Value data = candidate.operands[side];
  IndexMap map = contract->maps[side];
  for (int i = 0; i < data.rank(); ++i) {
    if (!map[i].stays_within(data.dim(i), space)) return std::nullopt;
  }
  if (const auto* view = data.node->as<View>()) {
    map = compose(view->map, map);
    data = data.operand(0);
  }
  const auto* merge = data.node->as<Merge>();
  if (merge == nullptr) return std::nullopt;

  // Each joined axis must be one whole window axis. New window axes, one for each part, replace it.
  const Value source = data.operand(0);
  // Overlapping windows were joined on purpose, to be stored as one run.
  if (source.node->is<View>() &&
      element_count(source.shape()).max() > element_count(source.operand(0).shape()).max())
    return std::nullopt;
  Shape window = contract->window;
  IndexMap old_position = identity_map(space);
  IndexMap source_map;
  for (int i = 0; i < data.rank(); ++i) {
    if (merge->group_sizes[i] == 1) {
      source_map.push_back(map[i]);
      continue;
    }
    const int summed = map[i].rank() - 1;
    if (summed < node.rank() || map[i] != axis(summed) || window[summed - node.rank()] != data.dim(i))
      return std::nullopt;
    for (int other = 0; other < data.rank(); ++other) {
      if (other != i && map[other].uses(summed)) return std::nullopt;
    }
    window[summed - node.rank()] = 1;
    old_position[summed] = 0;
    for (int part = 0; part < merge->group_sizes[i]; ++part) {
      const Affine coordinate = axis(node.rank() + length(window));
      window.push_back(source.dim(length(source_map)));
      source_map.push_back(coordinate);
      old_position[summed] = old_position[summed] * window.back() + coordinate;
    }
  }
  const Value other = candidate.operands[1 - side];
  const IndexMap other_map = compose(contract->maps[1 - side], old_position);
  return side == 0
             ? candidate.builder.contract(source, other, node.shape, window, source_map, other_map, node.type)
             : candidate.builder.contract(other, source, node.shape, window, other_map, source_map,
                                          node.type);
}

Graph unflatten_products(const Graph& graph) {
  return rewrite(graph, [](const Candidate& candidate) {
    return candidate.node.is<Contract>() && is_known(*candidate.node.operands[1]) ? unflatten(candidate, 0)
                                                                                  : std::nullopt;
  });
}

}  // namespace onnx2cpp::passes
