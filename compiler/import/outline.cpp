#include "compiler/import/outline.h"

#include <set>

#include "compiler/import/messages.h"
#include "compiler/import/node_order.h"
#include "compiler/import/quantized_tensors.h"

namespace onnx2cpp {
namespace {

importer::GraphDef read_graph(const std::filesystem::path& file) {
  importer::GraphDef graph;
  importer::with_place(file.string(), [&] { graph = importer::read_document(file).graph; });
  return graph;
}

}  // namespace

std::vector<importer::InputDef> declared_inputs(const std::filesystem::path& file) {
  importer::GraphDef graph = read_graph(file);
  std::erase_if(graph.inputs,
                [&](const importer::InputDef& input) { return graph.initializers.contains(input.name); });
  return std::move(graph.inputs);
}

std::vector<std::string> declared_outputs(const std::filesystem::path& file) {
  return read_graph(file).outputs;
}

ComputedTensors computed_tensors(const std::filesystem::path& file, const std::vector<std::string>& outputs) {
  const importer::GraphDef graph = read_graph(file);
  const std::vector<const importer::NodeDef*> nodes = importer::needed_nodes(graph, outputs);
  std::set<std::string> used(outputs.begin(), outputs.end());
  for (const importer::NodeDef* node : nodes) {
    used.insert(node->inputs.begin(), node->inputs.end());
    used.insert(node->captures.begin(), node->captures.end());
  }
  const importer::QuantizedTensors quantized(graph, outputs);
  for (const std::string& name : quantized.inside_layers()) used.erase(name);
  used.insert(outputs.begin(), outputs.end());
  ComputedTensors tensors;
  for (const importer::NodeDef* node : nodes) {
    for (const std::string& name : node->outputs) {
      if (node->op_type == "Constant" || name.empty() || !used.contains(name)) continue;
      tensors.all.push_back(name);
      if (quantized.is_quantized(name)) tensors.quantized.insert(name);
    }
  }
  return tensors;
}

}  // namespace onnx2cpp
