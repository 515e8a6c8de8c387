// The part of the builder that keeps graphs: adding and reusing nodes, regions, and dropping dead code.
#include <fmt/format.h>

#include <algorithm>

#include "compiler/ir/folding.h"
#include "compiler/ir/ops.h"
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
    if (node.is<Parameter, Check>()) live[id] = true;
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

Builder::Region Builder::build_region(const std::function<Values()>& body) {
  const std::shared_ptr<const Origin> origin = origin_;
  const auto leave = [&] {
    scopes_.pop_back();
    origin_ = origin;
  };
  scopes_.push_back(std::make_unique<Scope>());
  try {
    Region region{std::make_shared<const Graph>(finish(body())), {}};
    region.captured = scopes_.back()->captured;
    leave();
    return region;
  } catch (...) {
    leave();
    throw;
  }
}

Values Builder::branch(Value condition, const std::function<Values()>& if_true,
                       const std::function<Values()>& if_false) {
  condition = reshape(cast(condition, Type::Bool), {});
  if (const std::optional<Scalar> known = uniform_value(*condition.node)) {
    return known->bits != 0 ? if_true() : if_false();
  }

  std::array<Region, 2> regions;
  std::string failure;
  for (const int side : {0, 1}) {
    try {
      regions[side] = build_region(side == 0 ? if_true : if_false);
    } catch (const ShapeError& error) {
      if (!failure.empty()) throw;
      failure = error.what();
    }
  }
  const std::vector<const Node*> shapes = regions[regions[0].graph ? 0 : 1].graph->results;
  if (!failure.empty()) {
    warnings_.push_back(
        fmt::format("the {} branch of an If is invalid for these shapes, and returns a status if taken: {}",
                    regions[0].graph ? "else" : "then", failure));
    regions[regions[0].graph ? 1 : 0] = build_region([&] {
      emit(Check{Status::BadShape}, Type::Bool, {}, {constant(Scalar{Type::Bool, 0})});
      Values zeros;
      for (const Node* like : shapes) zeros.push_back(filled({like->type, 0}, like->shape));
      return zeros;
    });
  }

  const auto& first = regions[0].graph->results;
  const auto& second = regions[1].graph->results;
  if (first.size() != second.size()) fail("the branches have {} and {} results", first.size(), second.size());
  for (size_t i = 0; i < first.size(); ++i) {
    if (first[i]->type != second[i]->type || first[i]->shape != second[i]->shape) {
      fail(
          "the branches give {} {} and {} {}, and results that differ in shape are not supported; "
          "make the condition a constant with --const",
          name_of(first[i]->type), to_string(first[i]->shape), name_of(second[i]->type),
          to_string(second[i]->shape));
    }
  }
  Values operands{condition};
  for (const Region& region : regions)
    operands.insert(operands.end(), region.captured.begin(), region.captured.end());
  const Value choice = emit(If{{regions[0].graph, regions[1].graph}}, Type::Bool, {}, operands);
  Values results;
  for (int i = 0; i < length(first); ++i)
    results.push_back(emit(Result{i}, first[i]->type, first[i]->shape, {choice}));
  return results;
}

Values Builder::loop(const Dim& trips, const Values& initial,
                     const std::function<Trip(const Dim& counter, const Values& carried)>& body) {
  const auto run_trip = [&](const Dim& counter, const Values& carried) {
    Trip trip = body(counter, carried);
    if (trip.carried.size() != initial.size()) fail("a loop's body does not yield each carried value");
    for (size_t i = 0; i < initial.size(); ++i) {
      if (trip.carried[i].type() != initial[i].type()) fail("a loop changes the type of a carried value");
      if (trip.carried[i].rank() != initial[i].rank() ||
          (trips != 1 && is_static(trip.carried[i].shape()) && is_static(initial[i].shape()) &&
           trip.carried[i].shape() != initial[i].shape())) {
        fail("a carried value goes from {} to {}, and loops that change shapes are not supported",
             to_string(initial[i].shape()), to_string(trip.carried[i].shape()));
      }
      if (trips != 1) trip.carried[i] = fit(trip.carried[i], initial[i].shape(), "a loop's carried extents");
    }
    for (const Value& stacked : trip.stacked)
      trip.carried.push_back(trips == 1 ? unsqueeze(stacked, 0) : stacked);
    return trip.carried;
  };
  if (trips == 1) return run_trip(0, initial);

  const std::string counter = fmt::format("step_{}", symbol_count_++);
  const Region region = build_region([&] {
    Values carried;
    for (const Value& first : initial) carried.push_back(parameter(first.type(), first.shape()));
    return run_trip(counter_symbol(counter, trips), carried);
  });
  Values operands = initial;
  operands.insert(operands.end(), region.captured.begin(), region.captured.end());
  const Value repeated =
      emit(Loop{region.graph, max(trips, 0), counter, length(initial)}, Type::Bool, {}, operands);

  Values results;
  for (int i = 0; i < length(region.graph->results); ++i) {
    Shape shape = region.graph->results[i]->shape;
    std::map<std::string, Dim> symbols;
    for (const Dim& dim : shape) dim.collect_symbols(symbols);
    if (symbols.contains(counter))
      fail("a loop yields a shape that changes from trip to trip, which is not supported");
    if (i >= length(initial)) shape.insert(shape.begin(), max(trips, 0));
    results.push_back(emit(Result{i}, region.graph->results[i]->type, shape, {repeated}));
  }
  return results;
}

}  // namespace onnx2cpp::ir
