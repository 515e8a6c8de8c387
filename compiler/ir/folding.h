// Computing a node at compile time, as the builder adds it.
#pragma once

#include <optional>
#include <vector>

#include "compiler/ir/graph.h"

namespace onnx2cpp::ir {

/// The node's values, if its operands are known and storing the values is no worse than computing them.
/// Views are left alone, since they cost nothing.
std::optional<Array> fold_constants(const Node& node);

/// The node's elements, if it is a small tensor that only moves or does arithmetic on extents.
std::optional<std::vector<Dim>> fold_extents(const Node& node);

/// The elements of a small Extents node, or of a known one that holds whole numbers.
std::optional<std::vector<Dim>> dims_of(const Node& node);

}  // namespace onnx2cpp::ir
