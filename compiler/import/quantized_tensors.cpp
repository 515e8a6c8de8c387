#include "compiler/import/quantized_tensors.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "compiler/base/check.h"
#include "compiler/import/element_types.h"
#include "compiler/import/node_order.h"

namespace onnx2cpp::importer {
namespace {

/// Its results hold only elements of its first input.
bool is_view(const NodeDef& node) {
  static const std::set<std::string> kViews = {
      "DepthToSpace", "Expand",       "Flatten", "Gather",  "Identity", "MaxPool",   "Reshape",
      "Slice",        "SpaceToDepth", "Split",   "Squeeze", "Tile",     "Transpose", "Unsqueeze"};
  return kViews.contains(node.op_type) && !node.inputs.empty();
}

bool has_quantized_result(const NodeDef& node) {
  const std::string& op = node.op_type;
  if (op == "QGemm") return node.inputs.size() > 7 && !node.inputs[7].empty();
  return op == "QuantizeLinear" || op == "DynamicQuantizeLinear" || op.starts_with("QLinear");
}

std::string input_at(const NodeDef& node, int position) {
  return position < length(node.inputs) ? node.inputs[position] : "";
}

QuantizationInputs inputs_from(const NodeDef& node, int scale_position) {
  return {&node, input_at(node, scale_position), input_at(node, scale_position + 1)};
}

std::optional<QuantizationInputs> operand_inputs(const NodeDef& node, int operand) {
  const std::string& op = node.op_type;
  if ((op == "MatMulInteger" || op == "ConvInteger") && operand < 2)
    return QuantizationInputs{&node, "", input_at(node, operand + 2)};
  // In these a scale and a zero point follow each tensor. What is left are the zero points themselves.
  const int first = op == "QLinearConcat" ? 2 : op == "QLinearWhere" ? 1 : 0;
  const bool described = op == "DequantizeLinear" || op == "QGemm" || op.starts_with("QLinear");
  if (!described || operand % 3 != first) return std::nullopt;
  return inputs_from(node, operand + 1);
}

int result_scale_position(const NodeDef& node) {
  static const std::map<std::string, int> kPositions = {
      {"QLinearConcat", 0}, {"QuantizeLinear", 1}, {"QLinearAdd", 6}, {"QLinearConv", 6},
      {"QLinearMatMul", 6}, {"QLinearMul", 6},     {"QGemm", 7},      {"QLinearWhere", 7}};
  constexpr int kAfterOneOperand = 3;
  return kPositions.contains(node.op_type) ? kPositions.at(node.op_type) : kAfterOneOperand;
}

bool quantizes_in_subgraph(const NodeDef& node) {
  return std::ranges::any_of(std::views::values(node.attributes), [](const Attribute& attribute) {
    return attribute.graph && std::ranges::any_of(attribute.graph->nodes, quantizes);
  });
}

bool any_in(const std::vector<std::string>& tensors, const std::set<std::string>& names) {
  return std::ranges::any_of(tensors,
                             [&](const auto& name) { return !name.empty() && names.contains(name); });
}

}  // namespace

bool quantizes(const NodeDef& node) {
  return has_quantized_result(node) || node.op_type.starts_with("DynamicQuantize") ||
         quantizes_in_subgraph(node);
}

QuantizedTensors::QuantizedTensors(const GraphDef& graph, const std::vector<std::string>& outputs)
    : graph_(&graph), nodes_(needed_nodes(graph, outputs)) {
  for (const NodeDef* node : nodes_) {
    for (const std::string& output : node->outputs) producers_[output] = node;
  }
  producers_.erase("");
}

std::vector<QuantizationInputs> QuantizedTensors::readers_of(const std::string& tensor) const {
  std::vector<QuantizationInputs> readers;
  std::set<std::string> holders = {tensor};
  for (const NodeDef* node : nodes_) {
    for (int i = 0; i < length(node->inputs); ++i) {
      if (node->inputs[i].empty() || !holders.contains(node->inputs[i])) continue;
      if (is_view(*node) || node->op_type == "Concat")
        holders.insert(node->outputs.begin(), node->outputs.end());
      if (const auto inputs = operand_inputs(*node, i)) readers.push_back(*inputs);
    }
  }
  return readers;
}

std::vector<double> QuantizedTensors::values_of(const std::string& tensor) const {
  if (graph_->initializers.contains(tensor))
    return computed_array(graph_->initializers.at(tensor)()).to_doubles();
  if (!producers_.contains(tensor)) return {};
  const NodeDef& node = *producers_.at(tensor);
  if (node.op_type == "Identity") return values_of(input_at(node, 0));
  if (node.op_type != "Constant" || node.attributes.empty()) return {};
  const Attribute& value = node.attributes.begin()->second;
  return value.tensor ? computed_array(value.tensor()).to_doubles() : value.reals;
}

std::optional<double> QuantizedTensors::uniform_value(const std::string& tensor) const {
  const std::vector<double> values = values_of(tensor);
  if (values.empty() || std::ranges::count(values, values[0]) != std::ssize(values)) return std::nullopt;
  return values[0];
}

std::optional<LinearQuantization> QuantizedTensors::resolve(const QuantizationInputs& inputs) const {
  const std::optional<double> scale = uniform_value(inputs.scale);
  const std::optional<double> zero_point = inputs.zero_point.empty() ? 0 : uniform_value(inputs.zero_point);
  if (!scale || !zero_point || !std::isfinite(*scale) || !std::isfinite(*zero_point)) return std::nullopt;
  return LinearQuantization{static_cast<float>(*scale), static_cast<int64_t>(*zero_point)};
}

std::optional<LinearQuantization> QuantizedTensors::as_read(const std::string& tensor) const {
  const std::vector<QuantizationInputs> readers = readers_of(tensor);
  if (readers.empty()) return std::nullopt;
  const std::optional<LinearQuantization> first = resolve(readers[0]);
  const bool agree =
      std::ranges::all_of(readers, [&](const auto& reader) { return resolve(reader) == first; });
  return agree ? first : std::nullopt;
}

const NodeDef* QuantizedTensors::source_of(std::string tensor) const {
  while (producers_.contains(tensor)) {
    const NodeDef* node = producers_.at(tensor);
    // The later results of any other operator are indices or parameters.
    if (node->outputs[0] != tensor && node->op_type != "Split") return nullptr;
    if (!is_view(*node)) return node;
    tensor = node->inputs[0];
  }
  return nullptr;
}

bool QuantizedTensors::is_quantized(const std::string& tensor) const {
  const NodeDef* source = source_of(tensor);
  if (source != nullptr && source->op_type == "Concat")
    return std::ranges::any_of(source->inputs, [&](const std::string& part) { return is_quantized(part); });
  return source != nullptr && has_quantized_result(*source);
}

std::optional<LinearQuantization> QuantizedTensors::as_written(const std::string& tensor) const {
  const NodeDef* source = source_of(tensor);
  if (source == nullptr || !has_quantized_result(*source)) return std::nullopt;
  return resolve(inputs_from(*source, result_scale_position(*source)));
}

std::set<std::string> QuantizedTensors::inside_layers() const {
  std::set<std::string> after, before;
  for (const NodeDef* node : nodes_) {
    if (node->op_type == "DequantizeLinear" || (!quantizes(*node) && any_in(node->inputs, after)))
      after.insert(node->outputs.begin(), node->outputs.end());
  }
  for (const NodeDef* node : std::views::reverse(nodes_)) {
    if (node->op_type == "QuantizeLinear" || any_in(node->outputs, before))
      before.insert(node->inputs.begin(), node->inputs.end());
  }
  // Dequantized weights and operands belong to their layer even if its result stays real.
  std::erase_if(after, [&](const std::string& name) {
    return name.empty() || (!before.contains(name) && producers_.at(name)->op_type != "DequantizeLinear");
  });
  return after;
}

}  // namespace onnx2cpp::importer
