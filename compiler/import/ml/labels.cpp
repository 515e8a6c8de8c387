#include "compiler/import/ml/labels.h"

#include <algorithm>

#include "compiler/import/operators.h"

namespace onnx2cpp::importer {

Labels column_labels(const GraphDef& graph, const std::string& name) {
  const auto node = std::ranges::find(graph.nodes, std::vector{name}, &NodeDef::outputs);
  if (node == graph.nodes.end()) return {};
  if (node->domain == kOnnxDomain && node->op_type == "Identity")
    return column_labels(graph, node->inputs.at(0));
  if (node->domain != kMlDomain || node->op_type != "ZipMap") return {};
  const Call call{.node = &*node, .attributes = node->attributes};
  const std::vector<std::string> texts = call.texts("classlabels_strings");
  return texts.empty() ? Labels(call.integers("classlabels_int64s")) : Labels(texts);
}

}  // namespace onnx2cpp::importer
