#include "compiler/passes/rewrite.h"

#include <algorithm>
#include <cmath>

namespace onnx2cpp::passes {
namespace {

using namespace ir;
using Symbols = std::map<std::string, Dim>;

class Rewriter {
 public:
  Rewriter(Builder& builder, const Rule& rule) : builder_(builder), rule_(rule) {}

  /// `counters` renames the counters of the loops around the graph.
  Values run(const Graph& graph, const Values& arguments, const Symbols& counters) {
    const auto users = users_of(graph);
    std::vector<Values> values(graph.nodes.size());
    for (const auto& node : graph.nodes) {
      builder_.set_origin(node->origin);
      Values& result = values[node->id];
      if (const auto* parameter = node->as<Parameter>()) {
        result = {arguments[parameter->position]};
      } else if (const auto* part = node->as<Result>()) {
        result = {values[node->operands[0]->id][part->position]};
      } else {
        Values operands;
        for (const Node* operand : node->operands) operands.push_back(values[operand->id][0]);
        result = rebuild(*node, operands, counters);
      }
      if (users[node->id].size() > 1 && node->has_value()) shared_.insert(result[0].node);
    }
    Values results;
    for (const Node* result : graph.results) results.push_back(values[result->id][0]);
    return results;
  }

 private:
  Values rebuild(const Node& node, const Values& operands, const Symbols& counters) {
    if (const auto* choice = node.as<If>()) {
      const auto split = operands.begin() + 1 + length(choice->branches[0]->parameters);
      return builder_.branch(
          operands[0], [&] { return run(*choice->branches[0], {operands.begin() + 1, split}, counters); },
          [&] { return run(*choice->branches[1], {split, operands.end()}, counters); });
    }
    if (const auto* loop = node.as<Loop>()) return rebuild_loop(*loop, operands, counters);

    if (node.is<External>())
      return builder_.call(std::get<External>(substitute(node.primitive, counters)), operands);

    Candidate candidate{builder_,
                        {substitute(node.primitive, counters), {}, node.type, {}, node.origin},
                        operands,
                        shared_,
                        node};
    for (const Dim& extent : node.shape) candidate.node.shape.push_back(extent.substitute(counters));
    for (const Value& operand : operands) candidate.node.operands.push_back(operand.node);
    if (const std::optional<Value> replacement = rule_(candidate)) {
      ensure(replacement->shape() == candidate.node.shape && replacement->type() == node.type,
             "a rule changed a value's shape or type");
      return {*replacement};
    }
    return {builder_.add(candidate.node.primitive, node.type, candidate.node.shape, operands)};
  }

  Values rebuild_loop(const Loop& loop, const Values& operands, const Symbols& counters) {
    const auto captured = operands.begin() + loop.carried;
    return builder_.raw_loop(loop.trips.substitute(counters), loop.conditional, {operands.begin(), captured},
                             [&](const Dim& counter, Values arguments) {
                               Symbols inner = counters;
                               inner[loop.counter] = counter;
                               arguments.insert(arguments.end(), captured, operands.end());
                               // What a trip captures is computed once, and must not be absorbed into each
                               // trip.
                               for (const Value& argument : arguments) shared_.insert(argument.node);
                               const Values results = run(*loop.body, arguments, inner);
                               const auto stacked = results.begin() + loop.carried;
                               return Trip{{results.begin(), stacked}, {stacked, results.end()}};
                             });
  }

  Builder& builder_;
  const Rule& rule_;
  std::unordered_set<const Node*> shared_;
};

}  // namespace

bool holds_whole_numbers(const Node& node) {
  const auto* constant = viewed(node).as<Constant>();
  return constant != nullptr && node.type == Type::Float32 &&
         std::ranges::all_of(std::span(constant->values.data<float>(), constant->values.size()),
                             [](float x) { return x == std::trunc(x); });
}

Graph rewrite(const Graph& graph, const Rule& rule) {
  Builder builder;
  Values arguments;
  for (const Node* parameter : graph.parameters)
    arguments.push_back(builder.parameter(parameter->type, parameter->shape));
  return builder.finish(Rewriter(builder, rule).run(graph, arguments, {}));
}

}  // namespace onnx2cpp::passes
