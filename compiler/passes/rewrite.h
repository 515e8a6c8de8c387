// What the passes on graphs have in common: rebuilding a graph one node at a time.
#pragma once

#include <functional>
#include <optional>
#include <unordered_set>

#include "compiler/ir/builder.h"

namespace onnx2cpp::passes {

/// A node of the old graph, about to be added to the new one.
struct Candidate {
  ir::Builder& builder;
  ir::Node node;        ///< Its operands are in the new graph.
  ir::Values operands;  ///< The same operands.
  const std::unordered_set<const ir::Node*>& shared;
  const ir::Node& original;

  /// Whether more than one node needs the value, so that replacing it for one would compute it twice.
  bool is_shared(ir::Value value) const { return shared.contains(value.node); }
};

/// Whether the node is a constant of whole numbers, or a view of one. A product with such weights may count
/// or select, and then its result is exact, and must stay so.
bool holds_whole_numbers(const ir::Node& node);

/// Returns the value that replaces the candidate, or nothing to keep it.
using Rule = std::function<std::optional<ir::Value>(const Candidate&)>;

/// Applies `rule` to each node in order, in regions too. Since the builder makes the new graph, it is
/// also folded, and free of dead code and common subexpressions.
ir::Graph rewrite(const ir::Graph& graph, const Rule& rule);

}  // namespace onnx2cpp::passes
