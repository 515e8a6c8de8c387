// Writes changed copies of ONNX files.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "compiler/import/document.h"

namespace onnx2cpp::importer {

/// `file` as one self-contained model: with its external data inside, its functions inlined, its
/// initializers no longer inputs, and ONNX's own operators at `least_opset` or later.
std::string normalized_model(const std::filesystem::path& file, int least_opset);

/// `file` with `nodes` in its main graph, and with `added` among its initializers. What the outputs do not
/// need is left out. An attribute without a `proto` must be one integer.
std::string model_with_nodes(const std::filesystem::path& file, const std::vector<NodeDef>& nodes,
                             const std::map<std::string, Tensor>& added);

}  // namespace onnx2cpp::importer
