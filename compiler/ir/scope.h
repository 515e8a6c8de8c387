// The builder's private state, shared by its source files.
#pragma once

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

  bool owns(const Node* node) const {
    return node->id < length(graph.nodes) && graph.nodes[node->id].get() == node;
  }
};

struct Builder::Region {
  std::shared_ptr<const Graph> graph;
  Values captured;
};

}  // namespace onnx2cpp::ir
