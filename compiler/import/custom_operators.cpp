#include "compiler/import/custom_operators.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "compiler/import/dispatch.h"
#include "compiler/import/import.h"
#include "compiler/import/messages.h"
#include "compiler/import/spelling.h"

namespace onnx2cpp::importer {
namespace {

std::string qualified_name(const NodeDef& node) { return node.domain + "::" + node.op_type; }

/// The entry for the first of `keys` that has one, or null.
template <typename Value>
const Value* find_first(const std::map<std::string, Value>& entries,
                        std::initializer_list<std::string> keys) {
  for (const std::string& key : keys) {
    if (entries.contains(key)) return &entries.at(key);
  }
  return nullptr;
}

/// What options can name, in a graph and its subgraphs.
struct Inventory {
  std::set<std::string> operators, nodes, custom_outputs;

  void add(const GraphDef& graph, const ModelOptions& options) {
    for (const NodeDef& node : graph.nodes) {
      operators.insert({node.op_type, qualified_name(node)});
      nodes.insert(node.name);
      if (custom_function_of(node, options) != nullptr) {
        custom_outputs.insert({node.op_type, qualified_name(node)});
        custom_outputs.insert(node.outputs.begin(), node.outputs.end());
      }
      for (const auto& [name, attribute] : node.attributes) {
        if (attribute.graph) add(*attribute.graph, options);
      }
    }
  }
};

template <typename Value>
void require_among(const std::map<std::string, Value>& given, const std::set<std::string>& known,
                   std::string_view option, std::string_view what) {
  for (const auto& [name, value] : given) {
    if (known.contains(name)) continue;
    fail<UsageError>("{} names {}{}, which is not {}", option, quote(name), suggestion(name, known), what);
  }
}

void learn_extents(const InputDef& declared, const Shape& shape, std::map<std::string, Dim>& extents) {
  if (!declared.shape || declared.shape->size() != shape.size()) return;
  for (int axis = 0; axis < length(shape); ++axis) {
    const std::string& name = (*declared.shape)[axis].name;
    if (!name.empty()) extents[name] = shape[axis];
  }
}

bool contradicts(const InputDef& declared, const Shape& shape) {
  return declared.shape &&
         !std::ranges::equal(*declared.shape, shape, [](const DeclaredExtent& extent, const Dim& actual) {
           return !extent.value || actual == *extent.value;
         });
}

std::vector<Extent> bounds_of(const Shape& shape) {
  std::vector<Extent> bounds;
  for (const Dim& extent : shape) bounds.push_back({std::max<int64_t>(extent.min(), 0), extent.max()});
  return bounds;
}

/// Appends `rank` extents: ones, and then those of `shape`.
void append_extents(std::vector<Dim>& extents, const Shape& shape, int rank) {
  extents.insert(extents.end(), rank - shape.size(), 1);
  extents.insert(extents.end(), shape.begin(), shape.end());
}

}  // namespace

const std::string* custom_function_of(const NodeDef& node, const ModelOptions& options) {
  if (options.custom_nodes.contains(node.name)) return &options.custom_nodes.at(node.name);
  if (options.custom_ops.empty()) return nullptr;
  return find_first(options.custom_ops, {qualified_name(node), node.op_type});
}

CustomOperators::CustomOperators(const Document& document, const ModelOptions& options)
    : document_(&document), options_(&options) {
  if (options.custom_ops.empty() && options.custom_nodes.empty() && options.custom_outputs.empty()) return;
  Inventory all;
  all.add(document.graph, options);
  for (const auto& [key, function] : document.functions) all.add(function.body, options);
  require_among(options.custom_ops, all.operators, "--custom-op", "an operator of the model");
  require_among(options.custom_nodes, all.nodes, "--custom-node", "a node of the model");
  require_among(options.custom_outputs, all.custom_outputs, "--custom-output",
                "an output or the operator of a node that --custom-op or --custom-node names");
}

void CustomOperators::set_inputs(const std::map<std::string, Binding>& inputs) {
  for (const InputDef& input : document_->graph.inputs) {
    const auto bound = inputs.find(input.name);
    if (bound != inputs.end() && bound->second.typed.value)
      learn_extents(input, bound->second.typed.value.shape(), input_extents_);
  }
}

std::map<std::string, Dim> CustomOperators::named_extents(const Call& call, const GraphDef& graph) const {
  std::map<std::string, Dim> extents = input_extents_;
  for (int i = 0; i < call.input_count(); ++i) {
    const InputDef* declared = find_first(graph.declarations, {call.node->inputs[i]});
    if (declared != nullptr && call.has_input(i)) learn_extents(*declared, call.input(i).shape(), extents);
  }
  return extents;
}

std::optional<CustomOperators::Output> CustomOperators::given_output(const Call& call, const GraphDef& graph,
                                                                     int position) const {
  const NodeDef& node = *call.node;
  const CustomOutput* given =
      find_first(options_->custom_outputs, {node.outputs[position], qualified_name(node), node.op_type});
  if (given == nullptr) return std::nullopt;
  if (given->like_input) {
    const int input = *given->like_input;
    if (input < 0 || !call.has_input(input)) fail<UsageError>("--custom-output: it has no input {}", input);
    return Output{call.typed_input(input).type, call.input(input).shape()};
  }
  const std::map<std::string, Dim> named = named_extents(call, graph);
  Output output{given->type};
  for (const auto& extent : given->shape) {
    const auto* name = std::get_if<std::string>(&extent);
    if (name != nullptr && !named.contains(*name))
      fail<UsageError>("--custom-output: no input of the model has a dimension {}", quote(*name));
    output.shape.push_back(name != nullptr ? named.at(*name) : Dim(std::get<int64_t>(extent)));
  }
  return output;
}

CustomOperators::Output CustomOperators::declared_output(const Call& call, const GraphDef& graph,
                                                         int position) const {
  const std::string& name = call.node->outputs[position];
  const auto refuse = [&](const std::string& reason) {
    fail<UsageError>(
        "the shape of its output {} is not known, because {}. Add --custom-output {}, or --custom-output {} "
        "if "
        "it is like the node's first input",
        quote(name), reason, shell_word(name + "=float32[N,N,...]"), shell_word(name + "=input0"));
  };
  const InputDef* declared = find_first(graph.declarations, {name});
  if (declared == nullptr || !declared->type || !declared->shape) refuse("the file does not declare it");
  for (int i = 0; i < call.input_count(); ++i) {
    const InputDef* input = find_first(graph.declarations, {call.node->inputs[i]});
    if (input != nullptr && call.has_input(i) && contradicts(*input, call.input(i).shape()))
      refuse(fmt::format("the file's shapes are stale: it has a wrong one for {}", quote(input->name)));
  }
  const std::map<std::string, Dim> named = named_extents(call, graph);
  Output output{*declared->type};
  for (const auto& [value, symbol] : *declared->shape) {
    if (!value && !named.contains(symbol))
      refuse(fmt::format("the file leaves axis {} open", output.shape.size()));
    output.shape.push_back(value ? Dim(*value) : named.at(symbol));
  }
  return output;
}

std::vector<CustomOperators::Output> CustomOperators::outputs_of(
    const Call& call, const GraphDef& graph, const std::function<TypedValues()>& built_in) const {
  std::optional<TypedValues> own;
  const auto own_output = [&](int position) -> std::optional<Output> {
    try {
      if (!own) own = built_in();
    } catch (const ModelError&) {
      own.emplace();  // That our own lowering refuses the node may be why it has a function.
    }
    if (position >= length(*own) || !(*own)[position].value) return std::nullopt;
    return Output{(*own)[position].type, (*own)[position].value.shape()};
  };
  std::vector<Output> outputs;
  for (int i = 0; i < call.output_count(); ++i) {
    if (!call.has_output(i)) continue;
    std::optional<Output> output = given_output(call, graph, i);
    if (!output) output = own_output(i);
    outputs.push_back(output ? *output : declared_output(call, graph, i));
  }
  return outputs;
}

CustomFunction& CustomOperators::declare(const CustomFunction& wanted) {
  const auto known = std::ranges::find(functions_, wanted.name, &CustomFunction::name);
  if (known == functions_.end()) return functions_.emplace_back(wanted);
  for (const auto list : {&CustomFunction::inputs, &CustomFunction::outputs}) {
    const auto kind = [](const CustomFunction::Parameter& each) {
      return std::pair(each.position, each.type);
    };
    if (!std::ranges::equal((*known).*list, wanted.*list, {}, kind, kind)) {
      fail<UsageError>(
          "its tensors differ in number or type from those of node {}, so {} cannot serve both. Give one "
          "of them another function with --custom-node",
          quote(known->nodes[0].name), wanted.name);
    }
    for (int i = 0; i < length(wanted.*list); ++i) {
      int& rank = ((*known).*list)[i].rank;
      stale_ = stale_ || rank < (wanted.*list)[i].rank;
      rank = std::max(rank, (wanted.*list)[i].rank);
    }
  }
  return *known;
}

TypedValues CustomOperators::lower(const Call& call, const GraphDef& graph, const std::string& name,
                                   const std::function<TypedValues()>& built_in) {
  const NodeDef& node = *call.node;
  if (std::ranges::any_of(node.attributes, [](const auto& each) { return each.second.graph != nullptr; }))
    fail<UsageError>("it holds a graph, which a custom function cannot be given. Name the nodes inside it");
  require_tensor_inputs(call);
  const std::vector<Output> outputs = outputs_of(call, graph, built_in);
  call.builder->set_origin(std::make_shared<ir::Origin>(name, node.op_type));

  CustomFunction wanted{*custom_function_of(node, *options_)};
  CustomFunction::Node described{name, node.op_type};
  ir::External external{wanted.name};
  ir::Values operands;
  for (int i = 0; i < call.input_count(); ++i) {
    if (!call.has_input(i)) continue;
    operands.push_back(to_port(call.input(i), call.typed_input(i).type));
    wanted.inputs.push_back({i, call.typed_input(i).type, call.input(i).rank()});
    described.shapes.push_back(bounds_of(call.input(i).shape()));
  }
  for (int i = 0; i < call.output_count(); ++i) {
    if (!call.has_output(i)) continue;
    const auto& [type, shape] = outputs[wanted.outputs.size()];
    external.results.emplace_back(ir::storage_type(type), ir::storage_shape(type, shape));
    wanted.outputs.push_back({i, type, length(shape)});
    described.shapes.push_back(bounds_of(shape));
  }
  for (const auto& [key, attribute] : call.attributes)
    described.attributes[key] = {attribute.ints, attribute.reals, attribute.texts};

  CustomFunction& function = declare(wanted);
  const auto [number, is_new] = node_numbers_.try_emplace({&node, name}, length(function.nodes));
  if (is_new) function.nodes.emplace_back();
  function.nodes[number->second] = std::move(described);
  for (const auto& input : function.inputs)
    append_extents(external.extents, call.input(input.position).shape(), input.rank);
  for (int i = 0; i < length(outputs); ++i)
    append_extents(external.extents, outputs[i].shape, function.outputs[i].rank);
  external.extents.emplace_back(number->second);

  const ir::Values stored = call.builder->call(std::move(external), operands);
  TypedValues results(call.output_count());
  for (int i = 0; i < length(outputs); ++i)
    results[wanted.outputs[i].position] = {from_port(stored[i], outputs[i].type, outputs[i].shape),
                                           outputs[i].type};
  return results;
}

}  // namespace onnx2cpp::importer
