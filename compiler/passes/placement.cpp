#include "compiler/passes/placement.h"

#include <algorithm>
#include <ranges>

#include "compiler/passes/fusion.h"

namespace onnx2cpp::passes {
namespace {

using namespace ir;

/// Whether `map` takes the positions of `space` to those of `shape` one to one: each coordinate must
/// be a number whose digits are whole axes, and each axis must be a digit once.
bool is_bijection(const IndexMap& map, const Shape& space, const Shape& shape) {
  std::vector<bool> used(space.size());
  for (int i = 0; i < length(shape); ++i) {
    Affine number;
    Dim span = 1;
    for (bool grew = true; grew;) {
      grew = false;
      for (int digit = 0; digit < length(space); ++digit) {
        if (used[digit] || map[i].stride(digit) != span) continue;
        number = number.with_stride(digit, span);
        span *= space[digit];
        used[digit] = grew = true;
      }
    }
    if (number != map[i] || span != shape[i]) return false;
  }
  return element_count(space) == element_count(shape);
}

/// For a bijection `map`, the location `memory` with memory.through(map) == given, if strides can say it.
std::optional<Location> pull_back(const Location& given, const IndexMap& map) {
  const auto solve = [&](const Affine& affine) {
    Affine solution = affine.offset();
    for (int i = 0; i < length(map); ++i) {
      for (int digit = 0; digit < map[i].rank(); ++digit) {
        if (map[i].stride(digit) == 1) solution = solution.with_stride(i, affine.stride(digit));
      }
    }
    return solution.through(map) == affine ? std::optional(solution) : std::nullopt;
  };
  const std::optional<Affine> address = solve(given.address);
  if (!address) return std::nullopt;
  return Location{given.buffer, *address, given.row ? solve(*given.row) : std::nullopt};
}

}  // namespace

Location add_buffer(std::vector<Buffer>& buffers, Buffer buffer, const Shape& shape, const AxisOrder& order) {
  Location location{length(buffers), dense_address(shape, order)};
  const auto outermost = std::ranges::find_if(order, [&](int i) { return shape[i] != 1; });
  if (outermost != order.end()) {
    location.row = axis(*outermost);
    buffer.row_pitch = location.address.stride(*outermost);
  }
  buffer.size = element_count(shape);
  buffers.push_back(std::move(buffer));
  return location;
}

Placement::Placement(const Graph& graph, const std::vector<Location>& arguments,
                     const std::vector<std::optional<Location>>& destinations, std::vector<Buffer>& buffers)
    : buffers_(buffers),
      fused_(choose_fused_nodes(graph)),
      orders_(choose_layouts(graph)),
      homes_(graph.nodes.size()) {
  for (const auto& node : graph.nodes) {
    if (const auto* bind = node->as<Bind>()) binding_nodes_[bind->symbol.name()] = node->id;
  }
  for (int i = 0; i < length(arguments); ++i) homes_[graph.parameters[i]->id] = arguments[i];
  for (int i = 0; i < length(destinations); ++i) {
    if (destinations[i]) offer(*graph.results[i], *destinations[i]);
  }

  const auto users = users_of(graph);
  std::vector<const Node*> free_merges;
  for (const auto& node : graph.nodes | std::views::reverse) {
    if (const auto* constant = node->as<Constant>()) {
      homes_[node->id] = add_buffer(
          buffers, {.kind = Buffer::Kind::Constant, .type = node->type, .values = constant->values},
          node->shape, natural_order(node->rank()));
    } else if (is_stored(*node) && !homes_[node->id]) {
      homes_[node->id] = allocate(node->type, node->shape, order(*node));
      if (node->is<Merge>()) free_merges.push_back(node.get());
    }
    // A scatter overwrites its operand, so nothing else may need that or lie inside it.
    if (node->is<Scatter>() && node->operands[0]->is<Map, Reduce, Contract, Gather, Scatter>() &&
        users[node->operands[0]->id].size() == 1) {
      offer(*node->operands[0], *homes_[node->id]);
    }
    if (!node->is<Concat, Merge>()) continue;
    const std::vector<Location> memory = parts(*node);
    for (int k = 0; k < length(memory); ++k) offer(*node->operands[k], memory[k]);
  }
  for (const Node* merge : free_merges | std::views::reverse) alias_operand(*merge);
}

bool Placement::is_stored(const Node& node) const {
  return node.is<Merge, Concat, Map, Reduce, Contract, Transform, Gather, Scatter, Prefix, Result>() &&
         !is_fused(node);
}

Location Placement::allocate(Type type, const Shape& shape, const AxisOrder& order) {
  return add_buffer(buffers_, {.type = type}, shape, order);
}

void Placement::offer(const Node& node, const Location& memory) {
  if (const auto* view = node.as<View>()) {
    const Node& source = *node.operands[0];
    if (!is_bijection(view->map, node.shape, source.shape)) return;
    if (const std::optional<Location> unviewed = pull_back(memory, view->map)) offer(source, *unviewed);
    return;
  }
  if (!is_stored(node) || homes_[node.id]) return;
  // A carried value has a buffer to itself, since its loop may need a twin of that.
  const Loop* loop = node.is<Result>() ? node.operands[0]->as<Loop>() : nullptr;
  if (loop != nullptr && node.as<Result>()->position < loop->carried) return;
  if (known_after(memory.address) > (node.is<Result>() ? node.operands[0]->id : node.id)) return;
  // Scattered stores would cost the producer more than a transposing copy does.
  const int innermost = innermost_axis(node.shape, order(node));
  if (innermost < 0 || memory.address.stride(innermost) == 1) homes_[node.id] = memory;
}

int Placement::known_after(const Affine& affine) const {
  std::map<std::string, Dim> symbols;
  affine.collect_symbols(symbols);
  int last = -1;
  for (const auto& [name, symbol] : symbols) {
    if (const auto found = binding_nodes_.find(name); found != binding_nodes_.end())
      last = std::max(last, found->second);
  }
  return last;
}

void Placement::alias_operand(const Node& merge) {
  const std::optional<Location> source = location(*merge.operands[0]);
  if (!source || source->buffer == homes_[merge.id]->buffer) return;
  if (const std::optional<Location> alias = pull_back(*source, split_map(merge))) homes_[merge.id] = alias;
}

std::optional<Location> Placement::location(const Node& node) const {
  const auto* view = node.as<View>();
  const std::optional<Location>& home = homes_[viewed(node).id];
  return view != nullptr && home ? home->through(view->map) : home;
}

std::vector<Location> Placement::parts(const Node& node) const {
  const Location& whole = *homes_[node.id];
  if (node.is<Merge>()) return {whole.through(split_map(node))};
  const int joined = node.as<Concat>()->axis;
  std::vector<Location> locations;
  Dim start;
  for (const Node* part : node.operands) {
    IndexMap map = identity_map(part->shape);
    map[joined] = map[joined] + start;
    locations.push_back(whole.through(map));
    start += part->shape[joined];
  }
  return locations;
}

}  // namespace onnx2cpp::passes
