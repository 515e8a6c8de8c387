#include <algorithm>
#include <utility>

#include "compiler/passes/passes.h"
#include "compiler/passes/placement.h"
#include "compiler/passes/stage_writer.h"

namespace onnx2cpp::passes {
namespace {

using namespace ir;
using Destinations = std::vector<std::optional<Location>>;

/// Turns one graph or region into steps.
class Lowering {
 public:
  Lowering(const Graph& graph, const std::vector<Location>& arguments, const Destinations& destinations,
           std::vector<Buffer>& buffers)
      : graph_(graph),
        destinations_(destinations),
        buffers_(buffers),
        users_(users_of(graph)),
        placement_(graph, arguments, destinations, buffers),
        writer_(placement_, steps_) {}

  /// The first results also replace `carried`, which the graph may be reading until its end.
  Steps run(const std::vector<Location>& carried = {}) {
    // Checks on extents go first, since a producer may write into memory that a later node's shape laid out.
    const auto checks_extents = [](const Node& node) {
      return node.is<Check>() && node.operands[0]->is<Extents, Constant>();
    };
    for (const auto& node : graph_.nodes) {
      if (checks_extents(*node)) lower(*node);
    }
    for (const auto& node : graph_.nodes) {
      if (!checks_extents(*node) && !placement_.is_fused(*node)) lower(*node);
    }
    for (int i = 0; i < length(destinations_); ++i) {
      if (destinations_[i]) writer_.copy(*graph_.results[i], *destinations_[i]);
    }
    update(carried);
    return std::move(steps_);
  }

 private:
  void lower(const Node& node) {
    if (node.is<Map, Reduce, Contract, Gather>()) writer_.compute(node);
    if (node.is<Concat, Merge>()) {
      const std::vector<Location> parts = placement_.parts(node);
      for (int k = 0; k < length(parts); ++k) writer_.copy(*node.operands[k], parts[k]);
    }
    if (const auto* check = node.as<Check>())
      steps_.push_back({CheckStep{condition(*node.operands[0]), check->failure}});
    if (const auto* choice = node.as<If>()) lower_if(node, *choice);
    if (const auto* loop = node.as<Loop>()) lower_loop(node, *loop);
  }

  Condition condition(const Node& flag) {
    if (const auto* extents = flag.as<Extents>()) return extents->values[0];
    if (const std::optional<Scalar> value = uniform_value(flag)) return Dim(value->as_int());
    return writer_.in_memory(flag);
  }

  /// Where the results of an If or a Loop belong. Those that nothing uses have no place.
  Destinations result_locations(const Node& node, const Graph& region) const {
    Destinations locations(region.results.size());
    for (const Node* result : users_[node.id])
      locations[result->as<Result>()->position] = placement_.location(*result);
    return locations;
  }

  void lower_if(const Node& node, const If& choice) {
    IfStep step{condition(*node.operands[0])};
    auto operand = node.operands.begin() + 1;
    for (const int side : {0, 1}) {
      const Graph& branch = *choice.branches[side];
      std::vector<Location> arguments;
      while (arguments.size() < branch.parameters.size()) arguments.push_back(writer_.in_memory(**operand++));
      step.branches[side] = Lowering(branch, arguments, result_locations(node, branch), buffers_).run();
    }
    steps_.push_back({std::move(step)});
  }

  void lower_loop(const Node& node, const Loop& loop) {
    Destinations destinations = result_locations(node, *loop.body);
    std::vector<Location> arguments;
    for (int k = 0; k < length(node.operands); ++k) {
      const Node& operand = *node.operands[k];
      if (k >= loop.carried) {
        arguments.push_back(writer_.in_memory(operand));
      } else if (destinations[k]) {
        arguments.push_back(*std::exchange(destinations[k], std::nullopt));
        writer_.copy(operand, arguments.back());
      } else {
        arguments.push_back(writer_.duplicate(operand, natural_order(operand.rank())));
      }
    }
    for (int k = loop.carried; k < length(destinations); ++k) {
      IndexMap slice = identity_map(loop.body->results[k]->shape);
      slice.insert(slice.begin(), counter_symbol(loop.counter, loop.trips));
      if (destinations[k]) destinations[k] = destinations[k]->through(slice);
    }
    Steps body = Lowering(*loop.body, arguments, destinations, buffers_)
                     .run({arguments.begin(), arguments.begin() + loop.carried});
    steps_.push_back({LoopStep{loop.counter, loop.trips, std::move(body)}});
  }

  void update(const std::vector<Location>& carried) {
    // A result that is itself a carried value is set aside first, as when two of them swap.
    Destinations set_aside(carried.size());
    for (int k = 0; k < length(carried); ++k) {
      const Node& result = *graph_.results[k];
      const std::optional<Location> source = placement_.location(result);
      if (source && *source != carried[k] &&
          std::ranges::count(carried, source->buffer, &Location::buffer) > 0) {
        set_aside[k] = writer_.duplicate(result, placement_.order(result));
      }
    }
    for (int k = 0; k < length(carried); ++k) {
      if (set_aside[k]) {
        writer_.copy(*graph_.results[k], *set_aside[k], carried[k]);
      } else {
        writer_.copy(*graph_.results[k], carried[k]);
      }
    }
  }

  const Graph& graph_;
  Destinations destinations_;
  std::vector<Buffer>& buffers_;
  std::vector<std::vector<const Node*>> users_;
  Steps steps_;
  Placement placement_;
  StageWriter writer_;
};

std::vector<Location> add_ports(std::vector<Buffer>& buffers, Buffer::Kind kind,
                                const std::vector<const Node*>& nodes) {
  std::vector<Location> locations;
  locations.reserve(nodes.size());
  for (const Node* node : nodes) {
    locations.push_back(add_buffer(buffers, {.kind = kind, .type = node->type, .port = length(locations)},
                                   node->shape, natural_order(node->rank())));
  }
  return locations;
}

}  // namespace

Schedule build_stages(const Graph& graph) {
  Schedule schedule;
  const std::vector<Location> inputs = add_ports(schedule.buffers, Buffer::Kind::Input, graph.parameters);
  const std::vector<Location> outputs = add_ports(schedule.buffers, Buffer::Kind::Output, graph.results);
  schedule.steps = Lowering(graph, inputs, {outputs.begin(), outputs.end()}, schedule.buffers).run();
  return schedule;
}

}  // namespace onnx2cpp::passes
