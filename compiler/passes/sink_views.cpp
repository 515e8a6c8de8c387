#include "compiler/ir/ops.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"

namespace onnx2cpp::passes {
namespace {

using namespace ir;

bool rearranges(const Node& node) { return only_reshapes(node) || inverse_permutation(node); }

/// Whether the node rearranges a value that a stage computes, which could also compute what follows.
bool rearranges_computed_value(const Node& node) {
  if (!rearranges(node)) return false;
  const Node& source = *node.operands[0];
  // An upsampled tensor need not be stored either, to be added to another.
  const bool repeats = node.is<Merge>() && source.is<View>() &&
                       always_less(element_count(source.operands[0]->shape), element_count(source.shape));
  return repeats || source.is<Map, Reduce, Contract>() || rearranges_computed_value(source);
}

/// `x` arranged as the operand of `step` is, if that takes no copy.
std::optional<Value> undo(const Node& step, Value x) {
  const Shape& source = step.operands[0]->shape;
  if (const std::optional<IndexMap> inverse = inverse_permutation(step))
    return x.builder->view(x, source, *inverse);
  if (step.is<Merge>()) {
    if (x.node->is<Merge>() && x.operand(0).shape() == source) return x.operand(0);
    return x.builder->view(x, source, split_map(step));
  }
  if (only_reshapes(*x.node) && x.operand(0).shape() == source) return x.operand(0);
  return uniform_value(*x.node) ? std::optional(reshape(x, source)) : std::nullopt;
}

/// Applies the operation before as many of the views on operand `lead` as it can.
Value map_before_views(Op op, Type type, const Values& operands, int lead) {
  const Value view = operands[lead];
  Builder& builder = *view.builder;
  if (!rearranges_computed_value(*view.node)) return builder.map(op, operands, type);
  Values earlier;
  for (const Value& operand : operands) {
    const std::optional<Value> undone = undo(*view.node, operand);
    if (!undone) return builder.map(op, operands, type);
    earlier.push_back(*undone);
  }
  return builder.add(view.node->primitive, type, view.shape(), {map_before_views(op, type, earlier, lead)});
}

}  // namespace

Graph sink_views(const Graph& graph) {
  return rewrite(graph, [](const Candidate& candidate) -> std::optional<Value> {
    const auto* map = candidate.node.as<Map>();
    for (int k = 0; map != nullptr && k < length(candidate.operands); ++k) {
      if (rearranges_computed_value(*candidate.operands[k].node)) {
        return map_before_views(map->op, candidate.node.type, candidate.operands, k);
      }
    }
    return std::nullopt;
  });
}

}  // namespace onnx2cpp::passes
