#include "compiler/import/bounds.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "compiler/import/import.h"
#include "compiler/import/limits.h"
#include "compiler/import/messages.h"
#include "compiler/import/ops/common.h"
#include "compiler/import/spelling.h"

namespace onnx2cpp::importer {
namespace {

/// How many operations are looked through. Nodes are shared, so the work can double with each.
constexpr int kSearchDepth = 12;

void collect_results(const GraphDef& graph, std::set<std::string>& names) {
  for (const NodeDef& node : graph.nodes) {
    names.insert(node.outputs.begin(), node.outputs.end());
    for (const auto& [name, attribute] : node.attributes) {
      if (attribute.graph) collect_results(*attribute.graph, names);
    }
  }
}

struct Interval {
  double low = -kInfinity;
  double high = kInfinity;
};

Interval hull(Interval a, Interval b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

Interval product(Interval a, Interval b) {
  const auto times = [](double x, double y) { return x == 0 || y == 0 ? 0 : x * y; };
  const auto [low, high] =
      std::minmax({times(a.low, b.low), times(a.low, b.high), times(a.high, b.low), times(a.high, b.high)});
  return {low, high};
}

Interval interval_of(const Dim& dim) {
  return {static_cast<double>(dim.min()), static_cast<double>(dim.max())};
}

Interval interval_of(const ir::Node& node, int depth);

Interval map_interval(const ir::Node& node, int depth) {
  const Op op = node.as<ir::Map>()->op;
  const Interval a = interval_of(*node.operands[op == Op::Select ? 1 : 0], depth);
  const Interval b = arity(op) > 1 ? interval_of(*node.operands.back(), depth) : a;
  switch (op) {
    case Op::Cast:
    case Op::Floor:
    case Op::Ceil:
    case Op::Round: return {std::floor(a.low), std::ceil(a.high)};
    case Op::Neg: return {-a.high, -a.low};
    case Op::Abs: return {0, std::max(a.high, -a.low)};
    case Op::Sigmoid: return {0, 1};
    case Op::Tanh: return {-1, 1};
    case Op::Add: return {a.low + b.low, a.high + b.high};
    case Op::Sub: return {a.low - b.high, a.high - b.low};
    case Op::Mul: return product(a, b);
    case Op::Div: {
      if (b.low != b.high || b.low == 0) return {};
      const auto [low, high] = std::minmax({a.low / b.low, a.high / b.low});
      return {std::floor(low), std::ceil(high)};
    }
    case Op::Rem: return {-std::max(b.high, -b.low), std::max(b.high, -b.low)};
    case Op::Min: return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case Op::Max: return {std::max(a.low, b.low), std::max(a.high, b.high)};
    case Op::Select: return hull(a, b);
    default: return {};
  }
}

Interval computed_interval(const ir::Node& node, int depth) {
  Interval all{kInfinity, -kInfinity};
  if (const auto* constant = node.as<ir::Constant>()) {
    for (const double value : constant->values.to_doubles()) all = hull(all, {value, value});
  } else if (const auto* extents = node.as<ir::Extents>()) {
    for (const Dim& value : extents->values) all = hull(all, interval_of(value));
  } else if (node.is<ir::Concat>()) {
    for (const ir::Node* part : node.operands) all = hull(all, interval_of(*part, depth));
  }
  if (all.low <= all.high) return all;
  if (node.is<ir::Index>()) return {0, interval_of(node.shape[0]).high - 1};
  if (node.is<ir::View, ir::Merge, ir::Gather>()) return interval_of(*node.operands[0], depth);
  if (node.is<ir::Map>()) return map_interval(node, depth);
  const auto* reduce = node.as<ir::Reduce>();
  if (reduce == nullptr || reduce->combine == Op::Mul) return {};
  const Interval each = interval_of(*node.operands[0], depth);
  return reduce->combine == Op::Add ? product(each, {0, interval_of(element_count(reduce->window)).high})
                                    : each;
}

/// It overlooks that 32- and 64-bit integers wrap. That is safe, since extents are checked when they are
/// bound.
Interval interval_of(const ir::Node& node, int depth) {
  if (node.type == Type::Bool) return {0, 1};
  const Interval found = depth == 0 ? Interval() : computed_interval(node, depth - 1);
  if (bytes_of(node.type) >= 4) return found;
  const Interval whole{identity_of(Op::Max, node.type).as_double(),
                       identity_of(Op::Min, node.type).as_double()};
  return found.low >= whole.low && found.high <= whole.high ? found : whole;
}

/// One element, taken from as far up the graph as it can be followed.
Value element_at(Value x, Shape position, int depth) {
  const auto through = [&](const IndexMap& map) {
    Shape moved;
    for (const Affine& coordinate : map) moved.push_back(coordinate.at(position));
    return moved;
  };
  const bool follows = depth > 0 && is_static(position) && is_static(x.shape());
  if (const auto* view = x.node->as<ir::View>(); view != nullptr && follows)
    return element_at(x.operand(0), through(view->map), depth - 1);
  if (const auto* map = x.node->as<ir::Map>(); map != nullptr && follows) {
    Values operands;
    for (int k = 0; k < arity(map->op); ++k)
      operands.push_back(element_at(x.operand(k), position, depth - 1));
    return x.builder->map(map->op, operands, x.type());
  }
  if (const auto* concat = x.node->as<ir::Concat>(); concat != nullptr && follows) {
    Dim& offset = position[concat->axis];
    int k = 0;
    for (; always_at_most(x.operand(k).dim(concat->axis), offset); ++k)
      offset = offset - x.operand(k).dim(concat->axis);
    return element_at(x.operand(k), position, depth - 1);
  }
  return x.builder->view(x, {}, {position.begin(), position.end()});
}

}  // namespace

void check_bounds(const Document& document, const Bounds& bounds) {
  if (bounds.empty()) return;
  std::set<std::string> computed;
  collect_results(document.graph, computed);
  for (const auto& [key, function] : document.functions) collect_results(function.body, computed);
  for (const auto& [name, shape] : bounds) {
    if (name.empty() || !computed.contains(name)) {
      fail<UsageError>("--bound names {}{}, which no node of the model computes", quote(name),
                       suggestion(name, computed));
    }
    if (std::ranges::any_of(shape, [](int64_t extent) { return extent < 0; }))
      fail<UsageError>("--bound gives {} a negative extent", quote(name));
  }
}

std::optional<int64_t> given_bound(const Call& call, int output, int axis, int rank) {
  if (call.bounds == nullptr || !call.has_output(output)) return std::nullopt;
  const auto found = call.bounds->find(call.node->outputs[output]);
  if (found == call.bounds->end()) return std::nullopt;
  if (rank >= 0 ? length(found->second) != rank : axis >= length(found->second)) {
    fail<UsageError>("--bound gives {} {} extents, which is not its rank", quote(found->first),
                     found->second.size());
  }
  return found->second[axis];
}

Value within_bound(const Call& call, int output, Value x) {
  for (int axis = 0; axis < x.rank(); ++axis) {
    const std::optional<int64_t> bound = given_bound(call, output, axis, x.rank());
    if (!bound || x.dim(axis).max() <= *bound) continue;
    if (x.dim(axis).min() > *bound) {
      fail<UsageError>("--bound is too small for {}, whose shape is {}", quote(call.node->outputs[output]),
                       to_string(x.shape()));
    }
    call.builder->require_at_most(x.dim(axis), *bound, "an extent with a --bound");
    x = slice(x, axis, 0, min(x.dim(axis), *bound));
  }
  return x;
}

void fail_as_unbounded(const Call& call, int output, const std::vector<int>& positions) {
  std::string message = "an extent of its result depends on data and has no bound";
  std::vector<std::string> remedies;
  if (call.bounds != nullptr && call.has_output(output)) {
    const std::string& name = call.node->outputs[output];
    message = fmt::format("the shape of {} depends on data and has no bound", quote(name));
    remedies.push_back(fmt::format("give its largest shape with --bound {}", shell_word(name + "=SHAPE")));
  }
  std::set<std::string> sources;
  for (const int position : positions) {
    if (call.has_input(position)) sources.merge(std::set(call.arguments[position].sources));
  }
  std::string constants;
  for (const std::string& input : sources) constants += " --const " + shell_word(input + "=VALUE");
  remedies.push_back(sources.empty() ? "change the model so that it has one" : "add" + constants);
  message += fmt::format("; {}", fmt::join(remedies, ", or "));
  if (sources.empty()) throw ModelError(message);
  throw NeedsConstant(message, {sources.begin(), sources.end()});
}

std::optional<int64_t> upper_bound(Value x) {
  const double high = interval_of(*x.node, kSearchDepth).high;
  if (!(high <= kLargestCapacity)) return std::nullopt;
  return static_cast<int64_t>(std::ceil(std::max(high, 0.0)));
}

Values elements_of(Value x) {
  const int64_t count = fixed(element_count(x.shape()), "the length of a list of extents");
  kListLength.check(count);
  const Value list = reshape(cast(x, Type::Int64), {count});
  Values elements;
  for (int64_t i = 0; i < count; ++i) elements.push_back(element_at(list, {i}, kSearchDepth));
  return elements;
}

std::optional<Dim> known_dim(Value x) {
  const std::optional<std::vector<Dim>> dims = known_dims(x);
  return dims ? std::optional(dims->front()) : std::nullopt;
}

Dim to_extent(const Call& call, const std::vector<int>& positions, Value x, std::optional<int64_t> bound) {
  if (const std::optional<Dim> known = known_dim(x)) {
    call.builder->require_at_most(0, *known, "an extent");
    return *known;
  }
  if (const std::optional<int64_t> own = upper_bound(x)) bound = std::min(*own, bound.value_or(*own));
  if (!bound) fail_as_unbounded(call, 0, positions);
  return call.builder->bind(x, 0, *bound);
}

Shape shape_input(const Call& call, int position, int rank) {
  const Values elements = elements_of(call.input(position));
  rank = std::max(rank, length(elements));
  kRank.check(rank);
  Shape shape;
  for (const Value& element : elements) {
    const int axis = rank - length(elements) + length(shape);
    shape.push_back(to_extent(call, {position}, element, given_bound(call, 0, axis, rank)));
  }
  return shape;
}

}  // namespace onnx2cpp::importer
