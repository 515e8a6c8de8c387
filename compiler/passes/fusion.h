#pragma once

#include <vector>

#include "compiler/ir/graph.h"

namespace onnx2cpp::passes {

/// For each node id, whether the node is computed inside the stage that uses it, and so is never
/// stored. A stage holds at most one Reduce or Contract. No element is computed twice, except by
/// dequantizing.
std::vector<bool> choose_fused_nodes(const ir::Graph& graph);

}  // namespace onnx2cpp::passes
