// The builder's private state, shared by its source files.
#pragma once

#include <algorithm>
#include <map>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "compiler/ir/builder.h"

namespace onnx2cpp::ir {

/// A graph or region that is being built.
struct Builder::Scope {
  Graph graph;
  std::unordered_multimap<size_t, const Node*> by_hash;
  std::unordered_map<const Node*, const Node*> copies;  ///< Of outer nodes.
  Values captured;                                      ///< The outer values behind its last parameters.
  std::map<std::string, Dim> symbols;                   ///< Those that have a value only inside it.
  std::map<std::tuple<const Node*, int64_t, int64_t>, Dim> bound;
  std::optional<Dim> counter;  ///< Set for the body of a loop.

  bool defines(const Dim& dim) const {
    std::map<std::string, Dim> used;
    dim.collect_symbols(used);
    return std::ranges::any_of(used, [&](const auto& symbol) { return symbols.contains(symbol.first); });
  }

  bool owns(const Node* node) const {
    return node->id < length(graph.nodes) && graph.nodes[node->id].get() == node;
  }
};

struct Builder::Region {
  std::unique_ptr<Scope> scope;
  Values results;
};

}  // namespace onnx2cpp::ir
