#include "compiler/import/container_ports.h"

#include "compiler/import/branches.h"
#include "compiler/import/input_shapes.h"
#include "compiler/import/messages.h"
#include "compiler/ir/ops.h"

namespace onnx2cpp::importer {
namespace {

int64_t take_length(const std::string& name, ModelOptions& options) {
  if (options.constants.contains(name)) {
    fail<UsageError>("--const names the sequence {}. Name its elements, as in --const {}", quote(name),
                     shell_word(element_name(name, 0) + "=VALUE"));
  }
  if (const auto given = options.shapes.extract(name)) {
    const std::vector<Extent>& shape = given.mapped();
    if (shape.size() != 1 || shape[0].min != shape[0].max || shape[0].min < 0)
      fail<UsageError>("--shape for the sequence {} must be one fixed number, its length", quote(name));
    require_list_fits(shape[0].min);
    return shape[0].min;
  }
  int64_t count = 0;
  while (options.shapes.contains(element_name(name, count)) ||
         options.constants.contains(element_name(name, count)))
    ++count;
  if (count == 0) {
    fail<UsageError>(
        "the model leaves open the length of the sequence {}. Add --shape {}, or give each element's shape "
        "as in "
        "--shape {}",
        quote(name), shell_word(name + "=LENGTH"), shell_word(element_name(name, 0) + "=NxNx..."));
  }
  return count;
}

/// 1 if the container has tensors, and the pointer to none of them is null.
Dim presence_of(const Container& container, const ir::Signature& signature) {
  Dim presence = container.tensors.empty() ? 0 : 1;
  for (const ir::HiddenDim& hidden : signature.hidden_dims) {
    if (hidden.source == ir::HiddenDim::Source::Presence &&
        container.holds(signature.inputs[hidden.input].name))
      presence = min(presence, hidden.symbol);
  }
  return presence;
}

size_t declare_dim(const std::string& name, const Dim& value, ir::Signature& signature) {
  signature.dims.push_back({unique_dim_name(name, signature), value});
  return signature.dims.size() - 1;
}

}  // namespace

std::vector<Container> split_sequence_inputs(GraphDef& graph, ModelOptions& options) {
  std::vector<Container> containers;
  std::vector<InputDef> tensors;
  for (const InputDef& input : graph.inputs) {
    Container container{input.name, true, input.is_sequence, input.is_optional};
    if (input.is_sequence) type_of(input);  // An unsupported type matters more than a missing length.
    const int64_t count = input.is_sequence ? take_length(input.name, options) : 1;
    for (int64_t i = 0; i < count; ++i) {
      InputDef& tensor = tensors.emplace_back(input);
      if (input.is_sequence) tensor.name = element_name(input.name, i);
      container.tensors.push_back(tensor.name);
    }
    if ((input.is_sequence || input.is_optional) && !graph.initializers.contains(input.name))
      containers.push_back(std::move(container));
  }
  graph.inputs = std::move(tensors);
  return containers;
}

ir::Value readable_input(ir::Value parameter, const std::string& name, ir::Signature& signature) {
  if (!is_optional_input(signature.containers, name)) return parameter;
  const int position = parameter.node->as<ir::Parameter>()->position;
  const Dim presence = Dim::symbol(fmt::format("has_input_{}", position), 0, 1);
  signature.hidden_dims.push_back({ir::HiddenDim::Source::Presence, presence, position});
  return choose(presence, parameter, full(*parameter.builder, {parameter.type()}, parameter.shape()));
}

std::map<std::string, Binding> with_containers(std::map<std::string, Binding> inputs,
                                               const ir::Signature& signature) {
  for (const Container& container : signature.containers) {
    Binding whole;
    ir::Values tensors;
    for (const std::string& name : container.tensors) {
      Binding part = std::move(inputs.extract(name).mapped());
      whole.typed = part.typed;
      tensors.push_back(part.typed.value);
      whole.sources.merge(part.sources);
    }
    if (container.is_sequence) whole.typed = make_list(whole.typed.type, tensors);
    if (container.is_optional) whole.typed.presence = presence_of(container, signature);
    inputs[container.name] = std::move(whole);
  }
  return inputs;
}

std::vector<std::pair<std::string, TypedValue>> output_tensors(const std::string& name,
                                                               const TypedValue& output,
                                                               ir::Signature& signature) {
  std::vector<std::pair<std::string, TypedValue>> tensors;
  if (output.value) tensors.emplace_back(name, TypedValue{output.value, output.type});
  if (!output.is_container()) return tensors;
  Container container{name, false, output.sequence != nullptr, output.presence.has_value()};
  if (output.presence) container.presence_dim = declare_dim(name + "_present", *output.presence, signature);
  if (output.sequence) {
    with_place("output " + quote(name), [&] {
      for (const ir::Value& element : list_elements(output))
        tensors.emplace_back(element_name(name, tensors.size()), TypedValue{element, output.type});
    });
    if (!output.sequence->length.is_constant())
      container.length_dim = declare_dim(name + "_length", output.sequence->length, signature);
  }
  for (const auto& [tensor, value] : tensors) container.tensors.push_back(tensor);
  signature.containers.push_back(std::move(container));
  return tensors;
}

}  // namespace onnx2cpp::importer
