#include "compiler/import/import.h"

#include <algorithm>

#include "compiler/import/constant_inputs.h"
#include "compiler/import/container_ports.h"
#include "compiler/import/input_shapes.h"
#include "compiler/import/lower_graph.h"
#include "compiler/import/messages.h"
#include "compiler/import/support.h"

namespace onnx2cpp {
namespace importer {
namespace {

bool defines(const GraphDef& graph, const std::string& name) {
  return graph.initializers.contains(name) || std::ranges::count(graph.inputs, name, &InputDef::name) > 0 ||
         std::ranges::any_of(graph.nodes,
                             [&](const NodeDef& node) { return std::ranges::count(node.outputs, name) > 0; });
}

const std::vector<std::string>& chosen_outputs(const GraphDef& graph, const ModelOptions& options) {
  for (const std::string& name : options.outputs) {
    if (name.empty() || !defines(graph, name)) {
      fail<UsageError>("--output names {}, which is not a tensor of the model's main graph", quote(name));
    }
  }
  if (!options.outputs.empty()) return options.outputs;
  if (graph.outputs.empty()) fail("the model has no outputs; name some with --output");
  if (std::ranges::count(graph.outputs, "") > 0) fail("an output has no name, so the model is invalid");
  return graph.outputs;
}

std::map<std::string, Binding> bind_inputs(const GraphDef& graph, const ModelOptions& options,
                                           ir::Model& model, ir::Builder& builder) {
  std::map<std::string, Binding> inputs;
  for (const auto& [name, given] : options.constants) {
    builder.set_origin(std::make_shared<ir::Origin>(name, "Constant"));
    inputs[name] = {constant_input(find_input(graph, name, "--const"), given, builder)};
  }
  declare_inputs(graph, options, model);
  for (const auto& [name, type, shape] : model.signature.inputs) {
    builder.set_origin(std::make_shared<ir::Origin>(name, "Input"));
    const ir::Value stored =
        readable_input(builder.parameter(ir::storage_type(type), shape), name, model.signature);
    inputs[name] = {{from_storage(stored, type), type}, {name}};
  }
  return with_containers(std::move(inputs), model.signature);
}

ir::Model import_document(Document document, ModelOptions options) {
  check_opsets(document);
  const std::vector<std::string>& outputs = chosen_outputs(document.graph, options);
  const UnsupportedOperators unsupported = find_unsupported(document, outputs);
  if (unsupported.unavoidable) throw ModelError(unsupported.message);

  ir::Model model;
  model.signature.containers = split_sequence_inputs(document.graph, options);
  ir::Builder builder;
  const TypedValues values = lower_graph(document, bind_inputs(document.graph, options, model, builder),
                                         outputs, options.bounds, builder, model.notes);
  ir::Values results;
  for (int i = 0; i < length(values); ++i) {
    builder.set_origin(std::make_shared<ir::Origin>(outputs[i], "Output"));
    for (const auto& [name, tensor] : output_tensors(outputs[i], values[i], model.signature)) {
      results.push_back(to_storage(tensor.value, tensor.type));
      model.signature.outputs.push_back({name, tensor.type, tensor.value.shape()});
      declare_derived_dims(model.signature.outputs.back(), model.signature);
    }
  }
  model.graph = builder.finish(results);
  model.warnings = builder.warnings();
  return model;
}

}  // namespace
}  // namespace importer

ir::Model import_model(const std::filesystem::path& file, const ModelOptions& options) {
  ir::Model model;
  importer::with_place(file.string(),
                       [&] { model = importer::import_document(importer::read_document(file), options); });
  return model;
}

Tensor read_tensor_proto(const std::filesystem::path& file) {
  Tensor tensor;
  importer::with_place(file.string(), [&] { tensor = importer::read_tensor_file(file); });
  return tensor;
}

}  // namespace onnx2cpp
