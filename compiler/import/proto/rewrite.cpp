#include "compiler/import/rewrite.h"

#include <onnx/inliner/inliner.h>
#include <onnx/shape_inference/implementation.h>
#include <onnx/version_converter/convert.h>

#include <algorithm>
#include <limits>
#include <set>

#include "compiler/base/check.h"
#include "compiler/import/messages.h"
#include "compiler/import/node_order.h"
#include "compiler/import/proto/convert.h"

namespace onnx2cpp::importer {
namespace {

namespace fs = std::filesystem;
using google::protobuf::RepeatedPtrField;

template <typename Message, typename Predicate>
void remove_where(RepeatedPtrField<Message>& field, const Predicate& unwanted) {
  field.erase(std::remove_if(field.begin(), field.end(), unwanted), field.end());
}

void set_bytes(onnx::TensorProto& proto, const Tensor& tensor) {
  proto.set_raw_data(reinterpret_cast<const char*>(tensor.bytes.data()), tensor.bytes.size());
}

void embed_data(onnx::TensorProto& tensor, const fs::path& file) {
  if (tensor.data_location() != onnx::TensorProto::EXTERNAL) return;
  set_bytes(tensor, decode(tensor, file));
  tensor.clear_data_location();
  tensor.clear_external_data();
}

void embed_data(onnx::GraphProto& graph, const fs::path& file) {
  for (onnx::TensorProto& tensor : *graph.mutable_initializer()) embed_data(tensor, file);
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_t()) embed_data(*attribute.mutable_t(), file);
      if (attribute.has_g()) embed_data(*attribute.mutable_g(), file);
    }
  }
}

/// libonnx needs each node after those that it reads from.
void sort_nodes(onnx::GraphProto& proto, const GraphDef& graph) {
  RepeatedPtrField<onnx::NodeProto> sorted;
  for (const NodeDef* node : needed_nodes(graph, graph.outputs))
    sorted.Add()->Swap(proto.mutable_node(static_cast<int>(node - graph.nodes.data())));
  proto.mutable_node()->Swap(&sorted);
}

void set_text(onnx::NodeProto& node, const std::string& name, const std::string& text) {
  remove_where(*node.mutable_attribute(),
               [&](const onnx::AttributeProto& each) { return each.name() == name; });
  onnx::AttributeProto& attribute = *node.add_attribute();
  attribute.set_name(name);
  attribute.set_type(onnx::AttributeProto::STRING);
  attribute.set_s(text);
}

/// The converter gives a Resize or an Upsample from before opset 11 the later defaults, which differ.
void restore_early_resizing(onnx::GraphProto& graph) {
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) restore_early_resizing(*attribute.mutable_g());
    }
    if (node.op_type() != "Resize") continue;
    set_text(node, "coordinate_transformation_mode", "asymmetric");
    set_text(node, "nearest_mode", "floor");
  }
}

void raise_opset(onnx::ModelProto& model, int from, int to) {
  // The converter reads shapes from these, and files carry stale ones.
  model.mutable_graph()->clear_value_info();
  onnx::shape_inference::InferShapes(model);
  onnx::ModelProto converted = onnx::version_conversion::ConvertVersion(model, to);
  constexpr int kOpsetOfResizeModes = 11;
  if (from < kOpsetOfResizeModes) restore_early_resizing(*converted.mutable_graph());
  model.mutable_graph()->mutable_node()->Swap(converted.mutable_graph()->mutable_node());
  model.mutable_graph()->mutable_initializer()->Swap(converted.mutable_graph()->mutable_initializer());
  model.mutable_opset_import()->Swap(converted.mutable_opset_import());
}

std::string serialize(onnx::ModelProto& model) {
  model.mutable_graph()->clear_value_info();
  if (model.ByteSizeLong() > std::numeric_limits<int>::max())
    fail("with its weights it is over 2 GiB, which one ONNX file cannot hold");
  return model.SerializeAsString();
}

void write_node(const NodeDef& node, const std::string& name, onnx::NodeProto& proto) {
  proto.set_name(name);
  proto.set_op_type(node.op_type);
  if (node.domain != kOnnxDomain) proto.set_domain(node.domain);
  proto.mutable_input()->Assign(node.inputs.begin(), node.inputs.end());
  proto.mutable_output()->Assign(node.outputs.begin(), node.outputs.end());
  for (const auto& [key, attribute] : node.attributes) {
    onnx::AttributeProto& added = *proto.add_attribute();
    if (attribute.proto) {
      added = *attribute.proto;
      continue;
    }
    added.set_name(key);
    added.set_type(onnx::AttributeProto::INT);
    added.set_i(attribute.ints.at(0));
  }
}

}  // namespace

std::string normalized_model(const fs::path& file, int least_opset) {
  const Document document = read_document(file);
  onnx::ModelProto model;
  parse_file(file, "model", model);
  onnx::GraphProto& graph = *model.mutable_graph();
  sort_nodes(graph, document.graph);
  remove_where(*graph.mutable_input(), [&](const onnx::ValueInfoProto& input) {
    return document.graph.initializers.contains(input.name());
  });
  constexpr int64_t kVersionOfOpset13 = 7;
  model.set_ir_version(std::max(model.ir_version(), kVersionOfOpset13));

  try {
    if (!document.functions.empty()) onnx::inliner::InlineLocalFunctions(model, /*convert_version=*/true);
    embed_data(*model.mutable_graph(), file);
    const auto opset = document.opsets.find(kOnnxDomain);
    if (opset != document.opsets.end() && opset->second < least_opset)
      raise_opset(model, opset->second, least_opset);
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {
    fail("ONNX cannot bring it to opset {0} without functions: {1}. Export it again at opset {0} or later",
         least_opset, printable(error.what()));
  }
  return serialize(model);
}

std::string model_with_nodes(const fs::path& file, const std::vector<NodeDef>& nodes,
                             const std::map<std::string, Tensor>& added) {
  onnx::ModelProto model;
  parse_file(file, "model", model);
  onnx::GraphProto& graph = *model.mutable_graph();
  GraphDef changed{.nodes = nodes};
  for (const onnx::ValueInfoProto& output : graph.output()) changed.outputs.push_back(output.name());

  graph.clear_node();
  std::set<std::string> read(changed.outputs.begin(), changed.outputs.end());
  std::set<std::string> node_names;
  for (const NodeDef* node : needed_nodes(changed, changed.outputs)) {
    std::string name = node->name;
    while (!node_names.insert(name).second) name += '_';  // ONNX Runtime refuses two of one name.
    write_node(*node, name, *graph.add_node());
    read.insert(node->inputs.begin(), node->inputs.end());
    read.insert(node->captures.begin(), node->captures.end());
  }

  for (const auto& [name, tensor] : added) {
    onnx::TensorProto& proto = *graph.add_initializer();
    proto.set_name(name);
    proto.set_data_type(static_cast<int>(tensor.type));
    proto.mutable_dims()->Assign(tensor.shape.begin(), tensor.shape.end());
    set_bytes(proto, tensor);
  }
  remove_where(*graph.mutable_initializer(),
               [&](const onnx::TensorProto& tensor) { return !read.contains(tensor.name()); });
  return serialize(model);
}

}  // namespace onnx2cpp::importer
