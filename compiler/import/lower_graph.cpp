#include "compiler/import/lower_graph.h"

#include <algorithm>

#include "compiler/import/bounds.h"
#include "compiler/import/dispatch.h"
#include "compiler/import/limits.h"
#include "compiler/import/messages.h"
#include "compiler/import/node_order.h"
#include "compiler/import/operators.h"
#include "compiler/import/schemas.h"
#include "compiler/import/support.h"

namespace onnx2cpp::importer {
namespace {

using Bindings = std::vector<Binding>;
using SharedOrigin = std::shared_ptr<const ir::Origin>;

/// What the main graph, or one call of a function, shares with its subgraphs.
struct Frame {
  const Opsets* opsets = nullptr;
  const Attributes* attributes = nullptr;  ///< Of the call.
  std::string name_prefix;                 ///< Tells the calls of one function apart.
  SharedOrigin origin;           ///< Set inside ONNX's own functions, whose nodes mean nothing to users.
  bool only_for_shapes = false;  ///< Set inside a function that a custom one replaces.
  const Bounds* bounds = nullptr;
};

/// The names of one graph.
struct Scope {
  struct Weight {
    ir::Array values;
    ElementType type;
  };

  const GraphDef* graph = nullptr;
  const Frame* frame = nullptr;
  Scope* outer = nullptr;
  std::map<std::string, Binding> values;
  /// Arrays rather than Values, since a region that first uses one does not outlive the scope.
  std::map<std::string, Weight> weights;

  bool defines(const std::string& name) const {
    return values.contains(name) || graph->initializers.contains(name);
  }
  Scope* owner_of(const std::string& name) {
    Scope* scope = this;
    while (scope != nullptr && !scope->defines(name)) scope = scope->outer;
    return scope;
  }
};

/// The node's attributes, with references to those of the enclosing function resolved.
Attributes resolve_attributes(const NodeDef& node, const Frame& frame) {
  Attributes resolved;
  for (const auto& [name, attribute] : node.attributes) {
    if (attribute.reference.empty()) {
      resolved[name] = attribute;
    } else if (frame.attributes != nullptr && frame.attributes->contains(attribute.reference)) {
      const Attribute& passed = resolved[name] = frame.attributes->at(attribute.reference);
      if (passed.graph)
        fail("a graph that is passed to a function is not supported; inline the model's functions");
    }
  }
  return resolved;
}

/// The model's inputs that a node's results may depend on.
std::set<std::string> sources_of(const NodeDef& node, Scope& scope) {
  std::set<std::string> sources;
  for (const auto* names : {&node.inputs, &node.captures}) {
    for (const std::string& name : *names) {
      const Scope* owner = scope.owner_of(name);
      if (owner == nullptr || !owner->values.contains(name)) continue;
      const std::set<std::string>& more = owner->values.at(name).sources;
      sources.insert(more.begin(), more.end());
    }
  }
  return sources;
}

Binding binding_of(const TypedValue& typed, const std::set<std::string>& sources) {
  const ir::Node* node = typed.value.node;
  if (node != nullptr && (node->is<ir::Extents>() || is_known(*node))) return {typed};
  return {typed, sources};
}

TypedValues without_sources(const Bindings& bindings) {
  TypedValues values;
  for (const Binding& binding : bindings) values.push_back(binding.typed);
  return values;
}

/// Recovers what a machine type does not tell, such as that a Float32 stands for float16.
ElementType result_type(const Call& call, const std::optional<Schema>& schema, int position, Type computed) {
  int source = 0;
  if (schema) source = schema->type_sources[std::min(position, length(schema->type_sources) - 1)];
  if (source >= 0 && call.has_input(source) && call.input(source).type() == computed) {
    return call.typed_input(source).type;
  }
  return plain_element_type(computed);
}

void check_size(const ir::Node& result) {
  kRank.check(result.rank());
  if (!is_known(result)) return;
  const ir::Node& source = viewed(result);
  const int64_t elements = element_count(result.shape).value();
  if (!source.is<ir::Constant>() || elements > element_count(source.shape).value())
    kImpliedElements.check(elements);
}

class GraphLowerer {
 public:
  GraphLowerer(const Document& document, const std::vector<std::string>& outputs, ir::Builder& builder,
               CustomOperators& custom, std::vector<std::string>& notes)
      : document_(&document),
        outputs_(&outputs),
        builder_(&builder),
        custom_(&custom),
        notes_(&notes),
        most_lowerings_(limit_on_lowerings(count_nodes(document))) {}

  /// An output named "" is left out, as a null value.
  Bindings lower(Scope& scope, const std::vector<std::string>& outputs) {
    for (const NodeDef* node : needed_nodes(*scope.graph, outputs)) {
      if (!is_built_in(*node) && !is_custom(*node, *scope.frame)) fail_as_unsupported(*node, *scope.frame);
      with_place(describe(*node), [&] { lower_node(*node, scope); });
    }
    Bindings results;
    for (const std::string& name : outputs) results.push_back(lookup(name, scope, "the output"));
    return results;
  }

 private:
  bool is_built_in(const NodeDef& node) const {
    return document_->function_of(node) != nullptr || find_operator(node.domain, node.op_type) != nullptr;
  }

  bool is_custom(const NodeDef& node, const Frame& frame) const {
    return !frame.origin && !frame.only_for_shapes && custom_function_of(node, custom_->options()) != nullptr;
  }

  [[noreturn]] void fail_as_unsupported(const NodeDef& node, const Frame& frame) const {
    if (frame.origin) fail("ONNX defines it with the operator {}, which is not supported", node.op_type);
    throw ModelError(find_unsupported(*document_, *outputs_, custom_->options()).message);
  }

  Binding lookup(const std::string& name, Scope& scope, std::string_view role) {
    if (name.empty()) return {};
    Scope* owner = scope.owner_of(name);
    if (owner == nullptr) fail("nothing defines {} {}, so the model is invalid", role, quote(name));
    if (owner->values.contains(name)) return owner->values.at(name);
    if (!owner->weights.contains(name)) {
      with_place("initializer " + quote(name), [&] {
        Tensor tensor = owner->graph->initializers.at(name)();
        const ElementType type = tensor.type;
        owner->weights.emplace(name, Scope::Weight{computed_array(std::move(tensor)), type});
      });
    }
    const Scope::Weight& weight = owner->weights.at(name);
    return {{builder_->constant(weight.values), weight.type}};
  }

  void lower_node(const NodeDef& node, Scope& scope) {
    const Frame& frame = *scope.frame;
    if (!frame.origin) most_lowerings_.check(++lowerings_);
    const SharedOrigin origin =
        frame.origin ? frame.origin
                     : std::make_shared<ir::Origin>(frame.name_prefix + node.name, node.op_type);
    builder_->set_origin(origin);
    Call call{.builder = builder_, .node = &node, .attributes = resolve_attributes(node, frame)};
    call.bounds = frame.bounds;
    for (const std::string& name : node.inputs) call.arguments.push_back(lookup(name, scope, "its input"));

    const Bindings results = is_custom(node, frame)
                                 ? call_custom(call, scope, origin)
                                 : call_built_in(call, scope, origin, frame.only_for_shapes);
    for (int i = 0; i < call.output_count(); ++i) {
      if (!call.has_output(i)) continue;
      if (i >= length(results) || !results[i].typed.exists()) {
        fail("it has no result for its output {}", quote(node.outputs[i]));
      }
      TypedValue& result = (scope.values[node.outputs[i]] = results[i]).typed;
      if (!result.value) continue;
      check_size(*result.value.node);
      result.value = within_bound(call, i, result.value);
      check_shape(result.value.shape());
    }
  }

  Bindings call_built_in(Call& call, Scope& scope, const SharedOrigin& origin, bool only_for_shapes) {
    const FunctionDef* function = scope.frame->origin ? nullptr : document_->function_of(*call.node);
    if (function == nullptr) return call_operator(call, scope, origin);
    return call_function(
        *function, call,
        {.name_prefix = origin->name + "/", .only_for_shapes = only_for_shapes, .bounds = call.bounds});
  }

  Bindings call_custom(Call& call, Scope& scope, const SharedOrigin& origin) {
    const auto built_in = [&] {
      return is_built_in(*call.node) ? without_sources(call_built_in(call, scope, origin, true))
                                     : TypedValues();
    };
    const std::set<std::string> sources = sources_of(*call.node, scope);
    Bindings bindings;
    for (const TypedValue& result : custom_->lower(call, *scope.graph, origin->name, built_in))
      bindings.push_back(binding_of(result, sources));
    return bindings;
  }

  Bindings call_function(const FunctionDef& function, const Call& call, Frame frame) {
    Attributes attributes = call.attributes;
    attributes.insert(function.defaults.begin(), function.defaults.end());
    frame.opsets = &function.opsets;
    frame.attributes = &attributes;
    const GraphDef& body = function.body;
    if (call.input_count() > length(body.inputs)) fail("it has more inputs than its function takes");
    Scope scope{&body, &frame};
    for (int i = 0; i < length(body.inputs); ++i) {
      scope.values[body.inputs[i].name] = i < call.input_count() ? call.arguments[i] : Binding();
    }
    std::vector<std::string> outputs = body.outputs;
    for (int i = 0; i < length(outputs); ++i) {
      if (!call.has_output(i)) outputs[i].clear();
    }
    return lower(scope, outputs);
  }

  TypedValues call_subgraph(const Attribute& attribute, const TypedValues& inputs,
                            const std::set<std::string>& sources, Scope& outer) {
    if (!attribute.graph) fail("it is not a graph");
    const GraphDef& graph = *attribute.graph;
    Scope scope{&graph, outer.frame, &outer};
    // Old files list a subgraph's initializers after its real inputs.
    for (int i = 0; i < std::max(length(inputs), length(graph.inputs)); ++i) {
      if (i >= length(graph.inputs) || (i >= length(inputs) && !scope.defines(graph.inputs[i].name))) {
        fail("it takes {} inputs, but is given {}", graph.inputs.size(), inputs.size());
      }
      if (i < length(inputs)) scope.values[graph.inputs[i].name] = binding_of(inputs[i], sources);
    }
    TypedValues results = without_sources(lower(scope, graph.outputs));
    if (std::ranges::any_of(results, [](const TypedValue& each) { return !each.exists(); })) {
      fail("one of its outputs is missing");
    }
    return results;
  }

  Bindings call_operator(Call& call, Scope& scope, const SharedOrigin& origin) {
    const NodeDef& node = *call.node;
    const auto opset = scope.frame->opsets->find(node.domain);
    if (opset == scope.frame->opsets->end())
      fail("the model imports no opset for the domain {}", node.domain);
    call.opset = opset->second;
    if (!scope.frame->origin) check_signature(node);
    const std::optional<Schema> schema = find_schema(node.domain, node.op_type, call.opset);
    if (schema) call.attributes.insert(schema->defaults.begin(), schema->defaults.end());

    const std::set<std::string> sources = sources_of(node, scope);
    call.subgraph = [&](std::string_view name, const TypedValues& inputs) {
      TypedValues results;
      const Attribute& attribute = call.attribute(name);
      with_place(std::string(name), [&] { results = call_subgraph(attribute, inputs, sources, scope); });
      builder_->set_origin(origin);
      return results;
    };
    call.function_body = [&] {
      return without_sources(call_function(standard_function(call), call, {.origin = origin}));
    };
    call.note = [&](const std::string& text) {
      const std::string note = describe(node) + ": " + text;
      if (std::ranges::count(*notes_, note) == 0) notes_->push_back(note);
    };
    call.count_draw = [&] { return draws_[node.outputs.at(0)]++; };

    const Results results = lower_operator(*find_operator(node.domain, node.op_type), call);
    Bindings bindings(results.values.size());
    for (int i = 0; i < length(bindings); ++i) {
      const ir::Value value = results.values[i];
      if (!results.typed.empty()) {
        bindings[i] = binding_of(results.typed[i], sources);
      } else if (value) {
        bindings[i] = binding_of({value, result_type(call, schema, i, value.type())}, sources);
      }
    }
    return bindings;
  }

  const Document* document_;
  const std::vector<std::string>* outputs_;
  ir::Builder* builder_;
  CustomOperators* custom_;
  std::vector<std::string>* notes_;
  Limit most_lowerings_;
  int64_t lowerings_ = 0;
  std::map<std::string, int64_t> draws_;  ///< By the name of a node's first output.
};

}  // namespace

TypedValues lower_graph(const Document& document, std::map<std::string, Binding> inputs,
                        const std::vector<std::string>& outputs, const Bounds& bounds, ir::Builder& builder,
                        CustomOperators& custom, std::vector<std::string>& notes) {
  custom.set_inputs(inputs);
  check_bounds(document, bounds);
  const Frame frame{.opsets = &document.opsets, .bounds = &bounds};
  Scope scope{&document.graph, &frame, nullptr, std::move(inputs)};
  return without_sources(GraphLowerer(document, outputs, builder, custom, notes).lower(scope, outputs));
}

}  // namespace onnx2cpp::importer
