// Where only a slice of a tensor is used, such as some of a spectrum's bins, only that is computed. The node
// becomes its slice with zeros around it, and its users then find that they read just the slice.
#include <algorithm>
#include <ranges>

#include "compiler/ir/ops.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"

namespace onnx2cpp::passes {
namespace {

using namespace ir;

struct Box {
  Shape first, end;

  Shape extents() const {
    Shape shape;
    for (int i = 0; i < length(first); ++i) shape.push_back(end[i] - first[i]);
    return shape;
  }
  /// From positions in the box, and then `more` further axes, to those in the whole.
  IndexMap map(int more = 0) const {
    IndexMap map;
    for (int i = 0; i < length(first) + more; ++i)
      map.push_back(axis(i) + (i < length(first) ? first[i] : 0));
    return map;
  }
};

Box whole(const Node& node) { return {Shape(node.rank()), node.shape}; }

/// What `user` reads of its operand, to make the part `made` of itself.
Box part_read(const Node& user, const Box& made, const Node& operand) {
  if (user.is<Map>()) return made;
  Box box = whole(operand);
  for (int i = 0; user.is<View>() && i < operand.rank(); ++i) {
    const Affine coordinate = user.as<View>()->map[i].through(made.map());
    const Dim first = coordinate.lowest(made.extents());
    const Dim last = coordinate.highest(made.extents());
    if (operand.shape[i].is_constant() && first.is_constant() && last.is_constant())
      std::tie(box.first[i], box.end[i]) = std::pair(first, last + 1);
  }
  return box;
}

/// The nodes of which a good part is never read, with the rest.
std::map<const Node*, Box> find_crops(const Graph& graph) {
  std::map<const Node*, Box> needed;
  for (const Node* result : graph.results) needed[result] = whole(*result);
  std::map<const Node*, Box> crops;
  for (const auto& node : graph.nodes | std::views::reverse) {
    const auto found = needed.find(node.get());
    const bool gains =
        found != needed.end() && node->is<View, Map, Contract>() &&
        element_count(found->second.extents()).max() < element_count(node->shape).max() / 4 * 3;
    if (gains) crops.insert(*found);
    for (const Node* operand : node->operands) {
      const Box part = part_read(*node, gains ? found->second : whole(*node), *operand);
      Box& all = needed.try_emplace(operand, part).first->second;
      for (int i = 0; i < operand->rank(); ++i) {
        all.first[i] = min(all.first[i], part.first[i]);
        all.end[i] = max(all.end[i], part.end[i]);
      }
    }
  }
  return crops;
}

/// A view of `x`, or of the one part of a concatenation that it stays within.
Value view_of_part(Value x, const Shape& shape, IndexMap map) {
  const auto* concat = x.node->as<Concat>();
  IndexMap within = map;
  for (int k = 0; concat != nullptr && k < length(x.node->operands); ++k) {
    const Dim& extent = x.operand(k).dim(concat->axis);
    if (within[concat->axis].stays_within(extent, shape)) return view_of_part(x.operand(k), shape, within);
    within[concat->axis] = within[concat->axis] - extent;
  }
  return x.builder->view(x, shape, std::move(map));
}

Value cropped(const Candidate& candidate, const Box& box) {
  const Node& node = candidate.node;
  Primitive primitive = node.primitive;
  Values operands = candidate.operands;
  if (auto* contract = std::get_if<Contract>(&primitive)) {
    for (IndexMap& map : contract->maps) map = compose(map, box.map(length(contract->window)));
  } else if (node.is<Map>()) {
    for (Value& operand : operands) operand = view_of_part(operand, box.extents(), box.map());
  }
  Value part = node.is<View>()
                   ? view_of_part(operands[0], box.extents(), compose(node.as<View>()->map, box.map()))
                   : candidate.builder.add(primitive, node.type, box.extents(), operands);
  for (int i = 0; i < node.rank(); ++i)
    part = pad(part, i, box.first[i], node.shape[i] - box.end[i], scalar_like(part, 0));
  return part;
}

}  // namespace

Graph crop_results(const Graph& graph) {
  const std::map<const Node*, Box> crops = find_crops(graph);
  return rewrite(graph, [&](const Candidate& candidate) -> std::optional<Value> {
    if (const auto crop = crops.find(&candidate.original); crop != crops.end())
      return cropped(candidate, crop->second);
    if (const auto* view = candidate.node.as<View>())
      return view_of_part(candidate.operands[0], candidate.node.shape, view->map);
    return std::nullopt;
  });
}

}  // namespace onnx2cpp::passes
