#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <span>

#include "compiler/ir/graph.h"

namespace onnx2cpp::ir {
namespace {

bool same_type(const Node* a, const Node* b) { return a->type == b->type && a->shape == b->shape; }

bool maps_into(const IndexMap& map, const Node& operand, const Shape& space) {
  return length(map) == operand.rank() && std::ranges::all_of(map, [&](const Affine& coordinate) {
           return coordinate.rank() <= length(space);
         });
}

/// Extents that are not static may rest on a Check, so only static views can be judged.
bool stays_in_range(const Node& view) {
  const Node& operand = *view.operands[0];
  if (!is_static(view.shape) || element_count(view.shape) == 0) return true;
  for (int i = 0; i < operand.rank(); ++i) {
    const Affine& coordinate = view.as<View>()->map[i];
    if (coordinate.is_static() && operand.shape[i].is_constant() &&
        !coordinate.stays_within(operand.shape[i], view.shape)) {
      return false;
    }
  }
  return true;
}

bool is_valid_map(const Node& node, Op op) {
  const auto& operands = node.operands;
  if (length(operands) != arity(op) || !accepts(op, operands.back()->type)) return false;
  if (!std::ranges::all_of(operands, [&](const Node* each) { return each->shape == node.shape; }))
    return false;
  const Type type = operands.back()->type;
  if (op == Op::Cast) return true;
  if (op == Op::Bitcast) return bytes_of(type) == bytes_of(node.type);
  if (op == Op::Select)
    return operands[0]->type == Type::Bool && operands[1]->type == type && node.type == type;
  return operands[0]->type == type && node.type == (is_comparison(op) ? Type::Bool : type);
}

bool is_valid_concat(const Node& node, int axis) {
  Dim total;
  for (const Node* part : node.operands) {
    Shape expected = node.shape;
    expected[axis] = part->shape[axis];
    if (part->type != node.type || part->shape != expected) return false;
    total += part->shape[axis];
  }
  return total == node.shape[axis];
}

bool takes(const Graph& region, std::span<const Node* const> arguments) {
  verify(region);
  return std::ranges::equal(region.parameters, arguments, same_type);
}

bool is_valid(const Node& node) {
  const std::span operands = node.operands;
  const Shape space = iteration_space(node);
  const auto unary = [&] { return operands.size() == 1 && operands[0]->type == node.type; };
  const auto widens = [&](const Node* operand) {
    return operand->type == node.type ||
           (is_integer(operand->type) && bytes_of(operand->type) < bytes_of(node.type));
  };
  const auto is_flag = [](const Node* flag) { return flag->type == Type::Bool && flag->rank() == 0; };
  return std::visit(
      Overloaded{
          [&](const Parameter&) { return operands.empty(); },
          [&](const Constant& p) {
            return p.values.type() == node.type && to_shape(p.values.shape()) == node.shape;
          },
          [&](const Extents& p) { return element_count(node.shape) == length(p.values); },
          [&](const Index&) { return node.type == Type::Int64 && node.rank() == 1; },
          [&](const View& p) {
            return unary() && maps_into(p.map, *operands[0], space) && stays_in_range(node);
          },
          [&](const Merge& p) {
            return unary() && length(p.group_sizes) == node.rank() &&
                   std::reduce(p.group_sizes.begin(), p.group_sizes.end()) == operands[0]->rank() &&
                   element_count(node.shape) == element_count(operands[0]->shape);
          },
          [&](const Concat& p) { return is_valid_concat(node, p.axis); },
          [&](const Map& p) { return is_valid_map(node, p.op); },
          [&](const Reduce& p) { return unary() && maps_into(p.map, *operands[0], space); },
          [&](const Contract& p) {
            return operands.size() == 2 && std::ranges::all_of(operands, widens) &&
                   maps_into(p.maps[0], *operands[0], space) && maps_into(p.maps[1], *operands[1], space);
          },
          [&](const Transform& p) {
            return unary() && node.type == Type::Float32 && maps_into(p.source, *operands[0], space) &&
                   maps_into(p.target, node, space);
          },
          [&](const Gather& p) {
            return operands.size() == p.axes.size() + 1 && maps_into(p.map, *operands[0], space) &&
                   std::ranges::all_of(operands.subspan(1), [&](const Node* index) {
                     return is_integer(index->type) && index->shape == node.shape;
                   });
          },
          [&](const Scatter& p) {
            return operands.size() == p.axes.size() + 2 && same_type(operands[0], &node) &&
                   operands[1]->type == node.type && maps_into(p.map, node, operands[1]->shape);
          },
          [&](const Prefix& p) { return unary() && same_type(operands[0], &node) && p.axis < node.rank(); },
          [&](const Bind&) {
            return operands.size() == 1 && operands[0]->type == Type::Int64 && operands[0]->rank() == 0;
          },
          [&](const External& p) { return !p.function.empty(); },
          [&](const Check&) { return operands.size() == 1 && is_flag(operands[0]); },
          [&](const If& p) {
            const size_t first = p.branches[0]->parameters.size();
            return operands.size() > first && is_flag(operands[0]) &&
                   takes(*p.branches[0], operands.subspan(1, first)) &&
                   takes(*p.branches[1], operands.subspan(1 + first)) &&
                   std::ranges::equal(p.branches[0]->results, p.branches[1]->results, same_type);
          },
          [&](const Loop& p) {
            return takes(*p.body, operands) && length(p.body->results) >= p.carried &&
                   std::ranges::equal(std::span(p.body->results).first(p.carried), operands.first(p.carried),
                                      same_type);
          },
          [&](const Result&) { return operands.size() == 1 && operands[0]->is<If, Loop, External>(); },
      },
      node.primitive);
}

}  // namespace

void verify(const Graph& graph) {
  const auto defined_before = [&](const Node* node, int position) {
    return node->id < position && graph.nodes[node->id].get() == node;
  };
  for (int id = 0; id < length(graph.nodes); ++id) {
    const Node& node = *graph.nodes[id];
    const bool in_order =
        std::ranges::all_of(node.operands, [&](const Node* each) { return defined_before(each, id); });
    if (node.id != id || !in_order || !is_valid(node)) {
      bug(fmt::format("graph node %{} from {:?} is malformed", id, node.origin ? node.origin->op_type : ""));
    }
  }
  for (const Node* result : graph.results) {
    ensure(defined_before(result, length(graph.nodes)), "a result is not in its graph");
  }
}

}  // namespace onnx2cpp::ir
