#include "compiler/quantizer/network.h"

#include <algorithm>
#include <cmath>

#include "compiler/base/check.h"
#include "compiler/import/node_order.h"
#include "compiler/ir/evaluator.h"

namespace onnx2cpp::quantizer {
namespace {

std::set<std::string> names_read_by(const NodeDef& node) {
  std::set<std::string> names(node.inputs.begin(), node.inputs.end());
  names.insert(node.captures.begin(), node.captures.end());
  return names;
}

void collect_names(const importer::GraphDef& graph, std::set<std::string>& names) {
  for (const importer::InputDef& input : graph.inputs) names.insert(input.name);
  for (const auto& [name, tensor] : graph.initializers) names.insert(name);
  for (const NodeDef& node : graph.nodes) {
    names.insert(node.outputs.begin(), node.outputs.end());
    for (const auto& [name, attribute] : node.attributes) {
      if (attribute.graph) collect_names(*attribute.graph, names);
    }
  }
}

/// The importer knows more tensors, but only for the shapes that it was given.
std::set<std::string> depending_on_inputs(const importer::GraphDef& graph,
                                          const std::vector<NodeDef>& nodes) {
  std::set<std::string> tensors;
  for (const importer::InputDef& input : graph.inputs) tensors.insert(input.name);
  for (const NodeDef& node : nodes) {
    if (std::ranges::any_of(names_read_by(node), [&](const auto& name) { return tensors.contains(name); }))
      tensors.insert(node.outputs.begin(), node.outputs.end());
    tensors.erase("");
  }
  return tensors;
}

std::string text_attribute(const NodeDef& node, std::string_view name) {
  const auto found = node.attributes.find(name);
  return found == node.attributes.end() || found->second.texts.empty() ? "" : found->second.texts[0];
}

}  // namespace

const Constant* Network::constant(const std::string& tensor) const {
  const auto found = constants.find(tensor);
  return found == constants.end() ? nullptr : &found->second;
}

std::string Network::new_name(std::string hint) {
  while (!taken_names.insert(hint).second) hint += '_';
  return hint;
}

std::string Network::add_constant(const std::string& hint, Constant constant) {
  std::string name = new_name(hint);
  constants[name] = std::move(constant);
  added_constants.insert(name);
  return name;
}

std::map<std::string, size_t> Network::sole_readers() const {
  std::map<std::string, size_t> readers;
  std::set<std::string> shared(outputs.begin(), outputs.end());
  for (size_t position = 0; position < nodes.size(); ++position) {
    for (const std::string& name : names_read_by(nodes[position])) {
      if (!readers.emplace(name, position).second) shared.insert(name);
    }
  }
  for (const std::string& name : shared) readers.erase(name);
  return readers;
}

std::vector<std::string> tensors_to_describe(const importer::GraphDef& graph) {
  std::set<std::string> used(graph.outputs.begin(), graph.outputs.end());
  std::set<std::string> touched = used;
  for (const NodeDef* node : importer::needed_nodes(graph, graph.outputs)) {
    used.merge(names_read_by(*node));
    if (role_of(*node) == Role::Float) continue;
    touched.insert(node->inputs.begin(), node->inputs.end());
    touched.insert(node->outputs.begin(), node->outputs.end());
  }
  std::erase_if(touched, [&](const std::string& name) { return name.empty() || !used.contains(name); });
  return {touched.begin(), touched.end()};
}

Network make_network(const importer::GraphDef& graph, const ir::Model& described) {
  Network network{.outputs = graph.outputs};
  for (const NodeDef* node : importer::needed_nodes(graph, graph.outputs)) network.nodes.push_back(*node);
  collect_names(graph, network.taken_names);

  const std::set<std::string> varying = depending_on_inputs(graph, network.nodes);
  for (size_t position = 0; position < described.signature.outputs.size(); ++position) {
    const ir::Port& port = described.signature.outputs[position];
    const ir::Node& result = *described.graph.results[position];
    if (port.type != ElementType::Float32) continue;
    if (varying.contains(port.name)) {
      network.ranks[port.name] = length(port.shape);
    } else if (ir::is_known(result)) {
      const ir::Array array = ir::known_values(result);
      Constant constant{array.shape(), {array.data<float>(), array.data<float>() + array.size()}};
      if (array.size() > 0 && std::ranges::all_of(constant.values, [](float x) { return std::isfinite(x); }))
        network.constants[port.name] = std::move(constant);
    }
  }
  return network;
}

Role role_of(const NodeDef& node) {
  static const std::set<std::string> kProducts = {"Conv", "ConvTranspose", "Gemm", "MatMul"};
  static const std::set<std::string> kArithmetic = {"Add",       "AveragePool",       "BatchNormalization",
                                                    "Concat",    "GlobalAveragePool", "HardSigmoid",
                                                    "HardSwish", "LeakyRelu",         "Mul",
                                                    "PRelu",     "ReduceMean",        "Sigmoid",
                                                    "Tanh"};
  static const std::set<std::string> kMoves = {"DepthToSpace", "Dropout",       "Expand",       "Flatten",
                                               "Gather",       "GlobalMaxPool", "Identity",     "MaxPool",
                                               "Reshape",      "Slice",         "SpaceToDepth", "Split",
                                               "Squeeze",      "Tile",          "Transpose",    "Unsqueeze"};
  const std::string& op = node.op_type;
  if (node.domain != importer::kOnnxDomain) return Role::Float;
  if (kProducts.contains(op)) return Role::Product;
  if (op == "Relu" || op == "Clip") return Role::Clamp;
  if (op == "Pad") return input_of(node, 2).empty() ? Role::Move : Role::Arithmetic;
  if (op == "Resize") {
    const bool leaves_range =
        text_attribute(node, "mode") == "cubic" || float_attribute(node, "extrapolation_value", 0) != 0;
    return leaves_range ? Role::Arithmetic : Role::Move;
  }
  if (kArithmetic.contains(op)) return Role::Arithmetic;
  return kMoves.contains(op) ? Role::Move : Role::Float;
}

size_t operand_count(const NodeDef& node) {
  if (node.op_type == "Concat") return node.inputs.size();
  return role_of(node) == Role::Product || node.op_type == "Add" || node.op_type == "Mul" ? 2 : 1;
}

std::string input_of(const NodeDef& node, size_t position) {
  return position < node.inputs.size() ? node.inputs[position] : "";
}

int64_t int_attribute(const NodeDef& node, std::string_view name, int64_t fallback) {
  const auto found = node.attributes.find(name);
  return found == node.attributes.end() || found->second.ints.empty() ? fallback : found->second.ints[0];
}

float float_attribute(const NodeDef& node, std::string_view name, float fallback) {
  const auto found = node.attributes.find(name);
  if (found == node.attributes.end() || found->second.reals.empty()) return fallback;
  return static_cast<float>(found->second.reals[0]);
}

int64_t Weights::position_of(int64_t element) const {
  for (int inner = length(tensor->shape) - 1; inner > axis; --inner) element /= tensor->shape[inner];
  return element % positions();
}

int64_t Weights::channel_of(int64_t element) const {
  const int64_t group = element / (std::ssize(tensor->values) / groups);
  return group * positions() + position_of(element);
}

std::optional<Weights> weights_of(const Network& network, const NodeDef& node) {
  if (role_of(node) != Role::Product || !network.is_activation(node.inputs[0])) return std::nullopt;
  const Constant* tensor = network.constant(node.inputs[1]);
  if (tensor == nullptr) return std::nullopt;
  if (node.op_type == "Conv") return Weights{tensor, 0};
  if (node.op_type == "ConvTranspose") return Weights{tensor, 1, int_attribute(node, "group", 1)};
  if (node.op_type == "Gemm") return Weights{tensor, int_attribute(node, "transB", 0) != 0 ? 0 : 1};
  if (tensor->shape.size() != 2) return std::nullopt;
  return Weights{tensor, 1, 1, network.ranks.at(node.inputs[0]) - 1};
}

}  // namespace onnx2cpp::quantizer
