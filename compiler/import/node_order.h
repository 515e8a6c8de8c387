#pragma once

#include "compiler/import/document.h"

namespace onnx2cpp::importer {

/// The nodes that `outputs` need, each after those that it reads from, and otherwise in the file's
/// order. Throws ModelError for a cycle, or a name that is defined twice.
std::vector<const NodeDef*> needed_nodes(const GraphDef& graph, const std::vector<std::string>& outputs);

/// Such as `node "conv1" (Conv)`.
std::string describe(const NodeDef& node);

}  // namespace onnx2cpp::importer
