// How the context's seed reaches the random operators.
#pragma once

#include <limits>

#include "compiler/ir/graph.h"

namespace onnx2cpp::importer {

inline Dim seed_symbol() { return Dim::symbol("random_seed", 0, std::numeric_limits<int32_t>::max()); }

/// Whether the graph, or one of its regions, draws random numbers.
bool reads_seed(const ir::Graph& graph);

}  // namespace onnx2cpp::importer
