#include "compiler/ir/graph.h"

#include <algorithm>

namespace onnx2cpp::ir {

Shape iteration_space(const Node& node) {
  Shape space = node.shape;
  const auto append = [&](const Shape& window) { space.insert(space.end(), window.begin(), window.end()); };
  if (const auto* reduce = node.as<Reduce>()) append(reduce->window);
  if (const auto* contract = node.as<Contract>()) append(contract->window);
  if (const auto* transform = node.as<Transform>()) {
    space = transform->blocks;
    for (const int side : {0, 1}) {
      for (const Array& matrix : transform->matrices) space.emplace_back(matrix.shape()[side]);
    }
  }
  return space;
}

std::vector<std::vector<const Node*>> users_of(const Graph& graph) {
  std::vector<std::vector<const Node*>> users(graph.nodes.size());
  for (const auto& node : graph.nodes) {
    for (const Node* operand : node->operands) users[operand->id].push_back(node.get());
  }
  for (const Node* result : graph.results) users[result->id].push_back(nullptr);
  return users;
}

bool is_known(const Node& node) {
  if (!is_static(node.shape)) return false;
  if (const auto* view = node.as<View>()) {
    return std::ranges::all_of(view->map, &Affine::is_static) && is_known(*node.operands[0]);
  }
  return node.is<Index>() || (node.is<Constant>() && !node.as<Constant>()->pinned);
}

std::optional<Scalar> uniform_value(const Node& node) {
  // The builder turns every uniform constant into a view of a scalar.
  const auto* constant = viewed(node).as<Constant>();
  if (constant == nullptr || constant->values.size() != 1) return std::nullopt;
  return constant->values.at(0);
}

bool only_reshapes(const Node& node) {
  if (node.is<Merge>()) return true;
  const auto* view = node.as<View>();
  if (view == nullptr) return false;
  const Shape& source = node.operands[0]->shape;
  return element_count(source) == element_count(node.shape) &&
         row_major_address(source).through(view->map) == row_major_address(node.shape);
}

std::optional<IndexMap> inverse_permutation(const Node& node) {
  const auto* view = node.as<View>();
  if (view == nullptr) return std::nullopt;
  const Shape& source = node.operands[0]->shape;
  IndexMap inverse(node.rank());
  for (int i = 0; i < length(source); ++i) {
    const int target = view->map[i].rank() - 1;
    if (target >= 0 && node.shape[target] == source[i]) inverse[target] = axis(i);
  }
  const bool undoes = compose(view->map, inverse) == identity_map(source) &&
                      compose(inverse, view->map) == identity_map(node.shape);
  return undoes ? std::optional(inverse) : std::nullopt;
}

IndexMap split_map(const Node& merge) {
  const Shape& parts = merge.operands[0]->shape;
  IndexMap map;
  int part = 0;
  for (const int size : merge.as<Merge>()->group_sizes) {
    Affine coordinate;
    for (const int end = part + size; part < end; ++part) coordinate = coordinate * parts[part] + axis(part);
    map.push_back(coordinate);
  }
  return without_unit_axes(map, parts);
}

Primitive substitute(Primitive primitive, const std::map<std::string, Dim>& values) {
  const auto replace = [&](auto& items) {
    for (auto& item : items) item = item.substitute(values);
  };
  std::visit(Overloaded{
                 [&](Extents& extents) { replace(extents.values); },
                 [&](View& view) { replace(view.map); },
                 [&](Gather& gather) { replace(gather.map); },
                 [&](Scatter& scatter) { replace(scatter.map); },
                 [&](External& external) {
                   replace(external.extents);
                   for (auto& result : external.results) replace(result.second);
                 },
                 [&](Reduce& reduce) {
                   replace(reduce.window);
                   replace(reduce.map);
                 },
                 [&](Contract& contract) {
                   replace(contract.window);
                   for (IndexMap& map : contract.maps) replace(map);
                 },
                 [&](Transform& transform) {
                   replace(transform.blocks);
                   replace(transform.source);
                   replace(transform.target);
                 },
                 [&](Loop& loop) { loop.trips = loop.trips.substitute(values); },
                 [](auto&) {},
             },
             primitive);
  return primitive;
}

}  // namespace onnx2cpp::ir
