// Converts the graphs of a file.
#include <onnx/onnx-data.pb.h>

#include <algorithm>
#include <limits>
#include <set>

#include "compiler/base/check.h"
#include "compiler/import/limits.h"
#include "compiler/import/messages.h"
#include "compiler/import/proto/convert.h"

namespace onnx2cpp::importer {
namespace {

namespace fs = std::filesystem;

std::string domain_name(const std::string& domain) {
  return domain.empty() ? std::string(kOnnxDomain) : domain;
}

Opsets convert_opsets(const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& imports) {
  Opsets opsets;
  for (const auto& each : imports) {
    const int64_t version = std::clamp<int64_t>(each.version(), 0, std::numeric_limits<int>::max());
    opsets[domain_name(each.domain())] = static_cast<int>(version);
  }
  return opsets;
}

template <typename Proto>
StoredTensor store(const Proto& proto, const Source& source) {
  return [&proto, source] { return decode(proto, source.file); };
}

std::string type_name(const onnx::TypeProto& type) {
  switch (type.value_case()) {
    case onnx::TypeProto::kTensorType: return importer::type_name(type.tensor_type().elem_type());
    case onnx::TypeProto::kSequenceType: return "sequence";
    case onnx::TypeProto::kMapType: return "map";
    case onnx::TypeProto::kOptionalType: return "optional";
    case onnx::TypeProto::kSparseTensorType: return "sparse tensor";
    default: return "undefined";
  }
}

InputDef convert_input(const onnx::ValueInfoProto& proto) {
  const onnx::TypeProto* type = &proto.type();
  const bool is_optional = type->has_optional_type();
  if (is_optional) type = &type->optional_type().elem_type();
  const bool is_sequence = type->has_sequence_type();
  if (is_sequence) type = &type->sequence_type().elem_type();
  const auto& tensor = type->tensor_type();
  const std::string prefix = is_sequence ? "sequence of " : "";
  InputDef input{proto.name(), supported_type(tensor.elem_type()), prefix + type_name(*type), {}, is_sequence,
                 is_optional};
  if (!tensor.has_shape()) return input;
  auto& shape = input.shape.emplace();
  for (const auto& dim : tensor.shape().dim()) {
    DeclaredExtent& extent = shape.emplace_back();
    if (dim.has_dim_value() && dim.dim_value() >= 0) extent.value = dim.dim_value();
    // Exporters give these names to dimensions that have nothing to do with each other.
    const std::string& name = dim.dim_param();
    if (name != "?" && name != "*" && name != "None" && name != "-1") extent.name = name;
  }
  if (input.type == ElementType::String) shape.push_back({.name = proto.name() + "_bytes"});
  return input;
}

/// Adds the names that `graph` reads and does not define.
void collect_captures(const GraphDef& graph, std::set<std::string>& captures) {
  std::set<std::string> read(graph.outputs.begin(), graph.outputs.end());
  for (const NodeDef& node : graph.nodes) {
    read.insert(node.inputs.begin(), node.inputs.end());
    read.insert(node.captures.begin(), node.captures.end());
  }
  for (const InputDef& input : graph.inputs) read.erase(input.name);
  for (const auto& [name, tensor] : graph.initializers) read.erase(name);
  for (const NodeDef& node : graph.nodes) {
    for (const std::string& output : node.outputs) read.erase(output);
  }
  captures.merge(read);
}

NodeDef convert_node(const onnx::NodeProto& proto, const Source& source) {
  NodeDef node{proto.name(), domain_name(proto.domain()), proto.op_type(), proto.overload()};
  node.inputs.assign(proto.input().begin(), proto.input().end());
  node.outputs.assign(proto.output().begin(), proto.output().end());
  for (const std::string& output : node.outputs) {
    if (node.name.empty()) node.name = output;
  }
  std::set<std::string> captures;
  for (const auto& each : proto.attribute()) {
    const Attribute& attribute = node.attributes[each.name()] = convert(each, source);
    if (attribute.graph) collect_captures(*attribute.graph, captures);
  }
  node.captures.assign(captures.begin(), captures.end());
  return node;
}

GraphDef convert_graph(const onnx::GraphProto& proto, const Source& source) {
  GraphDef graph;
  for (const auto& input : proto.input()) graph.inputs.push_back(convert_input(input));
  for (const auto& output : proto.output()) graph.outputs.push_back(output.name());
  for (const auto& dense : proto.initializer()) graph.initializers[dense.name()] = store(dense, source);
  for (const auto& sparse : proto.sparse_initializer()) {
    graph.initializers[sparse.values().name()] = store(sparse, source);
  }
  for (const auto& node : proto.node()) graph.nodes.push_back(convert_node(node, source));
  for (const auto* values : {&proto.value_info(), &proto.output()}) {
    for (const auto& value : *values) {
      if (value.type().tensor_type().has_shape()) graph.declarations[value.name()] = convert_input(value);
    }
  }
  return graph;
}

}  // namespace

Attribute convert(const onnx::AttributeProto& proto, const Source& source) {
  Attribute attribute{.ints = {proto.ints().begin(), proto.ints().end()},
                      .reals = {proto.floats().begin(), proto.floats().end()},
                      .texts = {proto.strings().begin(), proto.strings().end()},
                      .reference = proto.ref_attr_name(),
                      .proto = {source.owner, &proto}};
  // The oldest files give no type, and those written with proto3 leave out a value of zero.
  if (proto.has_i() || proto.type() == onnx::AttributeProto::INT) attribute.ints = {proto.i()};
  if (proto.has_f() || proto.type() == onnx::AttributeProto::FLOAT) attribute.reals = {proto.f()};
  if (proto.has_s() || proto.type() == onnx::AttributeProto::STRING) attribute.texts = {proto.s()};
  if (proto.has_t()) attribute.tensor = store(proto.t(), source);
  if (proto.has_sparse_tensor()) attribute.tensor = store(proto.sparse_tensor(), source);
  if (proto.has_g()) attribute.graph = std::make_shared<GraphDef>(convert_graph(proto.g(), source));
  return attribute;
}

FunctionDef convert(const onnx::FunctionProto& proto, const Source& source) {
  FunctionDef function{.opsets = convert_opsets(proto.opset_import())};
  for (const std::string& input : proto.input()) function.body.inputs.push_back({input});
  function.body.outputs.assign(proto.output().begin(), proto.output().end());
  for (const auto& node : proto.node()) function.body.nodes.push_back(convert_node(node, source));
  for (const auto& each : proto.attribute_proto()) function.defaults[each.name()] = convert(each, source);
  return function;
}

Document read_document(const fs::path& file) {
  const auto model = std::make_shared<onnx::ModelProto>();
  parse_file(file, "model", *model);
  if (!model->has_graph()) {
    refuse_other_format(file);
    fail("the file holds no graph, so it is truncated or not an ONNX model; download or export it again");
  }
  const Source source{model, file};
  Document document{convert_graph(model->graph(), source), convert_opsets(model->opset_import())};
  constexpr int kFirstVersionWithOpsets = 3;
  if (model->ir_version() < kFirstVersionWithOpsets) document.opsets.emplace(kOnnxDomain, 1);
  if (document.opsets.empty()) {
    fail("the file names no opset, so it is truncated or invalid; download or export it again");
  }
  for (const auto& proto : model->functions()) {
    FunctionDef function = convert(proto, source);
    function.opsets.insert(document.opsets.begin(), document.opsets.end());
    document.functions[{domain_name(proto.domain()), proto.name(), proto.overload()}] = std::move(function);
  }
  count_nodes(document);  // It refuses a model that is too large to walk.
  return document;
}

Tensor read_tensor_file(const fs::path& file) {
  onnx::TensorProto proto;
  parse_file(file, "tensor", proto);
  return decode(proto, file);
}

StoredContainer read_container_file(const fs::path& file, bool is_optional) {
  onnx::OptionalProto optional;
  if (is_optional) {
    parse_file(file, "optional", optional);
  } else {
    parse_file(file, "sequence", *optional.mutable_sequence_value());
  }
  const onnx::SequenceProto& sequence = optional.sequence_value();
  const bool of_tensors = sequence.elem_type() == onnx::SequenceProto::TENSOR ||
                          sequence.elem_type() == onnx::SequenceProto::UNDEFINED;
  if (!of_tensors || !sequence.unknown_fields().empty() || !optional.unknown_fields().empty())
    fail("the file holds no {} of tensors", is_optional ? "OptionalProto" : "SequenceProto");
  StoredContainer stored{optional.has_sequence_value()};
  if (optional.has_tensor_value()) stored.tensors.push_back(decode(optional.tensor_value(), file));
  for (const onnx::TensorProto& tensor : sequence.tensor_values())
    stored.tensors.push_back(decode(tensor, file));
  return stored;
}

}  // namespace onnx2cpp::importer
