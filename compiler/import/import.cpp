#include "compiler/import/import.h"

#include <algorithm>

#include "compiler/import/constant_inputs.h"
#include "compiler/import/container_ports.h"
#include "compiler/import/input_shapes.h"
#include "compiler/import/lower_graph.h"
#include "compiler/import/messages.h"
#include "compiler/import/ml/labels.h"
#include "compiler/import/ops/random.h"
#include "compiler/import/spelling.h"
#include "compiler/import/states.h"
#include "compiler/import/support.h"

namespace onnx2cpp {
namespace importer {
namespace {

std::set<std::string> tensor_names(const GraphDef& graph) {
  std::set<std::string> names;
  for (const auto& [name, tensor] : graph.initializers) names.insert(name);
  for (const InputDef& input : graph.inputs) names.insert(input.name);
  for (const NodeDef& node : graph.nodes) names.insert(node.outputs.begin(), node.outputs.end());
  names.erase("");
  return names;
}

void check_named_tensors(const GraphDef& graph, const ModelOptions& options) {
  if (options.outputs.empty() && options.states.empty()) return;
  const std::set<std::string> names = tensor_names(graph);
  const auto require = [&](const std::string& name, std::string_view option) {
    if (names.contains(name)) return;
    fail<UsageError>("{} names {}{}, which is not a tensor of the model's main graph", option, quote(name),
                     suggestion(name, names));
  };
  for (const std::string& name : options.outputs) require(name, "--output");
  for (const auto& [output, input] : options.states) require(output, "--state");
}

std::vector<std::string> chosen_outputs(const GraphDef& graph, const ModelOptions& options) {
  check_named_tensors(graph, options);
  if (!options.outputs.empty()) return options.outputs;
  if (graph.outputs.empty()) fail("the model has no outputs; name some with --output");
  if (std::ranges::count(graph.outputs, "") > 0) fail("an output has no name, so the model is invalid");
  std::vector<std::string> outputs = graph.outputs;
  std::erase_if(outputs, [&](const std::string& name) { return options.states.contains(name); });
  return outputs;
}

std::map<std::string, Binding> bind_inputs(const GraphDef& graph, const ModelOptions& options,
                                           ir::Model& model, ir::Builder& builder) {
  std::map<std::string, Binding> inputs;
  for (const auto& [name, given] : options.constants) {
    builder.set_origin(std::make_shared<ir::Origin>(name, "Constant"));
    inputs[name] = {constant_input(find_input(graph, name, "--const"), given, builder)};
  }
  for (const auto& [name, type, shape, labels] : model.signature.inputs) {
    builder.set_origin(std::make_shared<ir::Origin>(name, "Input"));
    const ir::Value stored = readable_input(
        builder.parameter(ir::storage_type(type), ir::storage_shape(type, shape)), name, model.signature);
    inputs[name] = {{from_port(stored, type, shape), type}, {name}};
  }
  return with_containers(std::move(inputs), model.signature);
}

ir::Model lower_model(const Document& document, const ModelOptions& options,
                      const std::vector<Container>& containers, CustomOperators& custom) {
  const std::vector<std::string> outputs = chosen_outputs(document.graph, options);
  std::vector<std::string> wanted = outputs;
  for (const auto& [output, input] : options.states) wanted.push_back(output);
  const UnsupportedOperators unsupported = find_unsupported(document, wanted, options);
  if (unsupported.unavoidable) throw ModelError(unsupported.message);

  ir::Model model;
  model.signature.containers = containers;
  ir::Builder builder;
  for (const auto& [name, given] : options.constants) find_input(document.graph, name, "--const");
  declare_inputs(document.graph, options, model);
  States states(document.graph, options, wanted, model.signature);
  std::map<std::string, Binding> inputs = bind_inputs(document.graph, options, model, builder);
  states.bind(builder, inputs);
  const TypedValues values =
      lower_graph(document, std::move(inputs), wanted, options.bounds, builder, custom, model.notes);
  ir::Values results;
  for (int i = 0; i < length(outputs); ++i) {
    builder.set_origin(std::make_shared<ir::Origin>(outputs[i], "Output"));
    for (const auto& [name, tensor] : output_tensors(outputs[i], values[i], model.signature)) {
      results.push_back(to_port(tensor.value, tensor.type));
      model.signature.outputs.push_back(
          {name, tensor.type, tensor.value.shape(), column_labels(document.graph, name)});
      declare_derived_dims(model.signature.outputs.back(), model.signature);
    }
  }
  for (const ir::Value next : states.results(std::span(values).subspan(outputs.size())))
    results.push_back(next);
  model.graph = builder.finish(results);
  if (reads_seed(model.graph))
    model.signature.hidden_dims.push_back({ir::HiddenDim::Source::Seed, seed_symbol()});
  model.warnings = builder.warnings();
  model.custom_functions = custom.functions();
  return model;
}

ir::Model import_document(Document document, ModelOptions options) {
  check_opsets(document);
  const std::vector<Container> containers = split_sequence_inputs(document.graph, options);
  CustomOperators custom(document, options);
  ir::Model model = lower_model(document, options, containers, custom);
  if (custom.calls_are_stale()) model = lower_model(document, options, containers, custom);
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
