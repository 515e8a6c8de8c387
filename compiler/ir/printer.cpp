#include <fmt/format.h>
#include <fmt/ranges.h>

#include "compiler/ir/graph.h"

namespace onnx2cpp::ir {
namespace {

std::string describe(const Array& values) {
  constexpr int64_t kShown = 6;
  std::vector<std::string> shown;
  for (int64_t i = 0; i < std::min(values.size(), kShown); ++i) shown.push_back(values.at(i).str());
  if (values.size() > kShown) shown.emplace_back("...");
  return fmt::format("constant {}", fmt::join(shown, " "));
}

std::string describe(const Primitive& primitive) {
  return std::visit(
      Overloaded{
          [](const Parameter& p) { return fmt::format("parameter {}", p.position); },
          [](const Constant& p) { return describe(p.values); },
          [](const Extents& p) { return fmt::format("extents {}", fmt::join(p.values, ", ")); },
          [](const Index&) { return std::string("index"); },
          [](const View& p) { return "view " + to_string(p.map); },
          [](const Merge& p) { return fmt::format("merge {}", p.group_sizes); },
          [](const Concat& p) { return fmt::format("concat axis {}", p.axis); },
          [](const Map& p) { return std::string(name_of(p.op)); },
          [](const Reduce& p) {
            return fmt::format("reduce {} over {} {}", name_of(p.combine), to_string(p.window),
                               to_string(p.map));
          },
          [](const Contract& p) {
            return fmt::format("contract over {} {} {}", to_string(p.window), to_string(p.maps[0]),
                               to_string(p.maps[1]));
          },
          [](const Transform& p) {
            return fmt::format("transform blocks {} from {} to {}", to_string(p.blocks), to_string(p.source),
                               to_string(p.target));
          },
          [](const Gather& p) { return fmt::format("gather {} on axes {}", to_string(p.map), p.axes); },
          [](const Scatter& p) {
            return fmt::format("scatter {} on axes {} {}", to_string(p.map), p.axes,
                               p.combine ? name_of(*p.combine) : "replacing");
          },
          [](const Prefix& p) { return fmt::format("prefix {} along {}", name_of(p.combine), p.axis); },
          [](const Bind& p) {
            return fmt::format("bind {} in {}..{}", p.symbol, p.symbol.min(), p.symbol.max());
          },
          [](const External& p) { return "call " + p.function; },
          [](const Check& p) { return fmt::format("check or status {}", static_cast<int>(p.failure)); },
          [](const If&) { return std::string("if"); },
          [](const Loop& p) {
            return fmt::format("loop {} below {} carrying {}{}", p.counter, p.trips, p.carried,
                               p.conditional ? " while the first" : "");
          },
          [](const Result& p) { return fmt::format("result {}", p.position); },
      },
      primitive);
}

std::string list(const std::vector<const Node*>& nodes) {
  std::string text;
  for (const Node* node : nodes) text += fmt::format(" %{}", node->id);
  return text;
}

std::string print(const Graph& graph, const std::string& indent) {
  std::string text;
  for (const auto& node : graph.nodes) {
    text += fmt::format("{}%{} = {}{}", indent, node->id, describe(node->primitive), list(node->operands));
    if (node->has_value()) text += fmt::format(" : {} {}", name_of(node->type), to_string(node->shape));
    if (node->origin) text += fmt::format("  # {:?} {:?}", node->origin->op_type, node->origin->name);
    text += "\n";
    if (const auto* loop = node->as<Loop>()) text += print(*loop->body, indent + "  ");
    if (const auto* choice = node->as<If>()) {
      text += print(*choice->branches[0], indent + "  ") + indent + "else\n";
      text += print(*choice->branches[1], indent + "  ");
    }
  }
  return text + indent + "yield" + list(graph.results) + "\n";
}

}  // namespace

std::string to_string(const Graph& graph) { return print(graph, ""); }

}  // namespace onnx2cpp::ir
