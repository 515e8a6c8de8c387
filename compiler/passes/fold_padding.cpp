#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"

namespace onnx2cpp::passes {
namespace {

using namespace ir;

/// Makes `map` read what `x` pads with `neutral`, if it does. Returns whether it changed anything.
bool read_through_padding(Value& x, IndexMap& map, const Shape& space, Scalar neutral) {
  if (const std::optional<IndexMap> inverse = inverse_permutation(*x.node)) {
    // An axis of extent 1 that the view adds has no counterpart whose range could stand for its own.
    for (int i = 0; i < x.rank(); ++i) {
      if (x.dim(i) == 1 && !map[i].stays_within(1, space)) return false;
    }
    Value source = x.operand(0);
    IndexMap source_map = compose(x.node->as<View>()->map, map);
    if (!read_through_padding(source, source_map, space, neutral)) return false;
    x = source;
    map = source_map;
    return true;
  }
  const auto* concat = x.node->as<Concat>();
  if (concat == nullptr) return false;
  Value inside;
  Dim before;
  for (int k = 0; k < length(x.node->operands); ++k) {
    if (uniform_value(*x.operand(k).node) != neutral) {
      if (inside) return false;
      inside = x.operand(k);
    } else if (!inside) {
      before += x.operand(k).dim(concat->axis);
    }
  }
  if (!inside) return false;
  map[concat->axis] = map[concat->axis] - before;
  x = inside;
  read_through_padding(x, map, space, neutral);
  return true;
}

}  // namespace

Graph fold_padding(const Graph& graph) {
  return rewrite(graph, [](const Candidate& candidate) -> std::optional<Value> {
    const Node& node = candidate.node;
    Primitive primitive = node.primitive;
    Values operands = candidate.operands;
    if (auto* reduce = std::get_if<Reduce>(&primitive)) {
      read_through_padding(operands[0], reduce->map, iteration_space(node),
                           identity_of(reduce->combine, node.type));
    } else if (auto* contract = std::get_if<Contract>(&primitive)) {
      for (const int k : {0, 1})
        read_through_padding(operands[k], contract->maps[k], iteration_space(node), {operands[k].type(), 0});
    } else {
      return std::nullopt;
    }
    return candidate.builder.add(primitive, node.type, node.shape, operands);
  });
}

}  // namespace onnx2cpp::passes
