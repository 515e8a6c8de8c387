#pragma once

#include <vector>

#include "compiler/ir/graph.h"

namespace onnx2cpp::passes {

/// The axes of a tensor as they lie in memory, outermost first.
using AxisOrder = std::vector<int>;

/// For each node id, the order that suits its producer. Convolutions put channels last, since their
/// kernels run vectors along them, and most other nodes follow their operands.
std::vector<AxisOrder> choose_layouts(const ir::Graph& graph);

/// The last axis in `order` whose extent is not 1, or -1.
int innermost_axis(const Shape& shape, const AxisOrder& order);

}  // namespace onnx2cpp::passes
