#include <algorithm>
#include <utility>

#include "compiler/passes/passes.h"
#include "compiler/passes/placement.h"
#include "compiler/passes/stage_writer.h"
#include "compiler/passes/update_in_place.h"

namespace onnx2cpp::passes {
namespace {

using namespace ir;
using Destinations = std::vector<std::optional<Location>>;

/// Turns one graph or region into steps.
class Lowering {
 public:
  /// The results that have an entry in `carried` replace what is there, which the graph may be reading until
  /// then.
  Lowering(const Graph& graph, const std::vector<Location>& arguments, Destinations destinations,
           std::vector<Buffer>& buffers, Destinations carried = {})
      : graph_(graph),
        carried_(std::move(carried)),
        destinations_(with_twins(std::move(destinations), carried_, buffers)),
        buffers_(buffers),
        users_(users_of(graph)),
        placement_(graph, arguments, destinations_, buffers),
        writer_(placement_, steps_) {}

  Steps run() {
    // A check on extents goes as early as it can, since a producer may write into memory that a later
    // node's shape laid out.
    std::multimap<int, const Node*> checks;
    for (const auto& node : graph_.nodes) {
      if (const Extents* test = extents_checked_by(*node))
        checks.emplace(placement_.known_after(test->values[0]), node.get());
    }
    const auto check_after = [&](int id) {
      for (auto [check, end] = checks.equal_range(id); check != end; ++check) lower(*check->second);
    };
    check_after(-1);
    for (const auto& node : graph_.nodes) {
      if (extents_checked_by(*node) == nullptr && !placement_.is_fused(*node)) lower(*node);
      check_after(node->id);
    }
    for (int i = 0; i < length(destinations_); ++i) {
      if (destinations_[i]) writer_.copy(*graph_.results[i], *destinations_[i]);
    }
    for (int i = 0; i < length(carried_); ++i) {
      if (carried_[i] && !update_in_place(steps_, destinations_[i]->buffer, carried_[i]->buffer)) {
        writer_.copy(*graph_.results[i], *destinations_[i], *carried_[i]);
      }
    }
    return std::move(steps_);
  }

 private:
  static const Extents* extents_checked_by(const Node& node) {
    return node.is<Check>() ? node.operands[0]->as<Extents>() : nullptr;
  }

  /// The next value of what is carried is first put in a twin of its buffer.
  static Destinations with_twins(Destinations destinations, const Destinations& carried,
                                 std::vector<Buffer>& buffers) {
    for (int i = 0; i < length(carried); ++i) {
      if (!carried[i]) continue;
      destinations[i] = Location{length(buffers), carried[i]->address, carried[i]->row};
      buffers.push_back(buffers[carried[i]->buffer]);
      buffers.back().kind = Buffer::Kind::Workspace;
    }
    return destinations;
  }

  void lower(const Node& node) {
    if (node.is<Map, Reduce, Contract, Transform, Gather, Scatter, Prefix>()) writer_.compute(node);
    if (node.is<Concat, Merge>()) {
      const std::vector<Location> parts = placement_.parts(node);
      for (int k = 0; k < length(parts); ++k) writer_.copy(*node.operands[k], parts[k]);
    }
    if (const auto* check = node.as<Check>())
      steps_.push_back({CheckStep{condition(*node.operands[0]), check->failure}});
    if (const auto* bind = node.as<Bind>())
      steps_.push_back({BindStep{bind->symbol, writer_.in_memory(*node.operands[0])}});
    if (const auto* choice = node.as<If>()) lower_if(node, *choice);
    if (const auto* loop = node.as<Loop>()) lower_loop(node, *loop);
    if (const auto* external = node.as<External>()) lower_call(node, *external);
  }

  void lower_call(const Node& node, const External& external) {
    const auto is_dense = [](const std::optional<Location>& location, const Shape& shape) {
      return location && location->address - location->address.offset() == row_major_address(shape);
    };
    CallStep call{.function = external.function, .extents = external.extents};
    for (const Node* operand : node.operands) {
      const std::optional<Location> location = placement_.location(*operand);
      call.inputs.push_back(is_dense(location, operand->shape)
                                ? *location
                                : writer_.duplicate(*operand, natural_order(operand->rank())));
    }
    const Destinations homes = result_locations(node, external.results.size());
    for (const auto& [type, shape] : external.results) {
      const std::optional<Location>& home = homes[call.outputs.size()];
      call.outputs.push_back(
          is_dense(home, shape) ? *home : placement_.allocate(type, shape, natural_order(length(shape))));
    }
    steps_.push_back({call});
    for (const Node* result : users_[node.id]) {
      const int k = result->as<Result>()->position;
      if (call.outputs[k] != *homes[k]) writer_.copy(*result, call.outputs[k], *homes[k]);
    }
  }

  Condition condition(const Node& flag) {
    if (const auto* extents = flag.as<Extents>()) return extents->values[0];
    if (const std::optional<Scalar> value = uniform_value(flag)) return Dim(value->as_int());
    return writer_.in_memory(flag);
  }

  /// Where the results of an If, a Loop or an External belong. Those that nothing uses have no place.
  Destinations result_locations(const Node& node, size_t count) const {
    Destinations locations(count);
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
      step.branches[side] =
          Lowering(branch, arguments, result_locations(node, branch.results.size()), buffers_).run();
    }
    steps_.push_back({std::move(step)});
  }

  void lower_loop(const Node& node, const Loop& loop) {
    Destinations destinations = result_locations(node, loop.body->results.size());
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
    const Destinations carried(arguments.begin(), arguments.begin() + loop.carried);
    Steps body = Lowering(*loop.body, arguments, destinations, buffers_, carried).run();
    steps_.push_back(
        {LoopStep{loop.counter, loop.trips, std::move(body), loop.conditional ? carried[0] : std::nullopt}});
  }

  const Graph& graph_;
  Destinations carried_;
  Destinations destinations_;
  std::vector<Buffer>& buffers_;
  std::vector<std::vector<const Node*>> users_;
  Steps steps_;
  Placement placement_;
  StageWriter writer_;
};

std::vector<Location> add_ports(std::vector<Buffer>& buffers, Buffer::Kind kind,
                                std::span<const Node* const> nodes) {
  std::vector<Location> locations;
  locations.reserve(nodes.size());
  for (const Node* node : nodes) {
    locations.push_back(add_buffer(buffers, {.kind = kind, .type = node->type, .port = length(locations)},
                                   node->shape, natural_order(node->rank())));
  }
  return locations;
}

}  // namespace

Schedule build_stages(const Graph& graph, int state_count) {
  Schedule schedule;
  const std::span parameters = graph.parameters;
  std::vector<Location> arguments =
      add_ports(schedule.buffers, Buffer::Kind::Input, parameters.first(parameters.size() - state_count));
  const std::vector<Location> outputs =
      add_ports(schedule.buffers, Buffer::Kind::Output,
                std::span(graph.results).first(graph.results.size() - state_count));
  Destinations destinations(outputs.begin(), outputs.end());
  Destinations carried(outputs.size());
  for (const Node* state : parameters.last(state_count)) {
    // With the strides of its largest extents, a state grows without moving.
    Shape capacity;
    for (const Dim& extent : state->shape) capacity.emplace_back(extent.max());
    arguments.push_back(add_buffer(schedule.buffers, {.kind = Buffer::Kind::State, .type = state->type},
                                   capacity, natural_order(state->rank())));
    carried.emplace_back(arguments.back());
    destinations.emplace_back();
  }
  schedule.steps = Lowering(graph, arguments, destinations, schedule.buffers, carried).run();
  return schedule;
}

}  // namespace onnx2cpp::passes
