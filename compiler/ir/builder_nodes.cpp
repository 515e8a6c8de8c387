// The part of the builder that keeps graphs: adding and reusing nodes, and dropping dead code.
#include <algorithm>

#include "compiler/ir/folding.h"
#include "compiler/ir/scope.h"

namespace onnx2cpp::ir {
namespace {

size_t hash_of(const Node& node) {
  size_t hash = node.primitive.index();
  const auto mix = [&](size_t value) { hash = hash * 1000003U ^ value; };
  const auto mix_dims = [&](const Shape& dims) {
    for (const Dim& dim : dims) mix(dim.constant_term());
  };
  for (const Node* operand : node.operands) mix(operand->id);
  mix_dims(node.shape);
  if (const auto* extents = node.as<Extents>()) mix_dims(extents->values);
  if (const auto* view = node.as<View>()) {
    for (const Affine& coordinate : view->map) mix(coordinate.offset().constant_term());
  }
  if (const auto* constant = node.as<Constant>()) {
    constexpr size_t kHashedBytes = 256;
    const auto bytes = constant->values.bytes();
    for (const std::byte byte : bytes.first(std::min(bytes.size(), kHashedBytes)))
      mix(static_cast<size_t>(byte));
  }
  return hash;
}

/// Whether the node costs nothing at run time, so that each region can have its own.
bool is_free(const Node& node) { return viewed(node).is<Constant, Extents, Index>(); }

Graph without_dead_nodes(Graph graph) {
  std::vector<bool> live(graph.nodes.size());
  for (const Node* result : graph.results) live[result->id] = true;
  for (int id = length(graph.nodes) - 1; id >= 0; --id) {
    const Node& node = *graph.nodes[id];
    if (node.is<Parameter, Check, Bind>()) live[id] = true;
    if (!live[id]) continue;
    for (const Node* operand : node.operands) live[operand->id] = true;
  }
  std::erase_if(graph.nodes, [&](const auto& node) { return !live[node->id]; });
  for (int id = 0; id < length(graph.nodes); ++id) graph.nodes[id]->id = id;
  return graph;
}

}  // namespace

Builder::Builder() { scopes_.push_back(std::make_unique<Scope>()); }
Builder::~Builder() = default;

const Node* Builder::insert(Node node, size_t depth) {
  for (const Node*& operand : node.operands) operand = local(operand, depth);
  Scope& scope = *scopes_[depth];
  const size_t hash = hash_of(node);
  for (auto [same, end] = scope.by_hash.equal_range(hash); same != end; ++same) {
    const Node& other = *same->second;
    if (other.operands == node.operands && other.type == node.type && other.shape == node.shape &&
        other.primitive == node.primitive) {
      return &other;
    }
  }
  node.id = length(scope.graph.nodes);
  const Node* added = scope.graph.nodes.emplace_back(std::make_unique<Node>(std::move(node))).get();
  scope.by_hash.emplace(hash, added);
  if (added->is<Parameter>()) scope.graph.parameters.push_back(added);
  return added;
}

const Node* Builder::local(const Node* node, size_t depth) {
  Scope& scope = *scopes_[depth];
  if (scope.owns(node)) return node;
  ensure(depth > 0, "a value is used outside its region");
  if (const auto found = scope.copies.find(node); found != scope.copies.end()) return found->second;
  if (is_free(*node)) return scope.copies[node] = insert(*node, depth);
  scope.captured.push_back({this, local(node, depth - 1)});
  const Parameter parameter{length(scope.graph.parameters)};
  return scope.copies[node] = insert({parameter, {}, node->type, node->shape, node->origin}, depth);
}

Value Builder::emit(Primitive primitive, Type type, Shape shape, const Values& operands) {
  Node node{std::move(primitive), {}, type, std::move(shape), origin_};
  for (const Value& operand : operands) node.operands.push_back(operand.node);
  if (std::optional<Array> values = fold_constants(node)) return constant(std::move(*values));
  if (auto dims = fold_extents(node)) return extents(std::move(*dims), static_extents(node.shape), type);
  return {this, insert(std::move(node), scopes_.size() - 1)};
}

Value Builder::parameter(Type type, Shape shape) {
  return emit(Parameter{length(scopes_.back()->graph.parameters)}, type, std::move(shape), {});
}

Graph Builder::finish(const Values& results) {
  Scope& scope = *scopes_.back();
  for (const Value& result : results) scope.graph.results.push_back(local(result.node, scopes_.size() - 1));
  return without_dead_nodes(std::move(scope.graph));
}

}  // namespace onnx2cpp::ir
