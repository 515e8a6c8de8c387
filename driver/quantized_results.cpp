#include "driver/quantized_results.h"

#include <algorithm>

namespace onnx2cpp::driver {
namespace {

/// By how much two right implementations may disagree on a value.
enum class Doubt : uint8_t { None, LastBits, Steps };

bool is_approximate(const ir::Node& node) {
  if (!is_float(node.type)) return false;
  if (const auto* map = node.as<ir::Map>())
    return (map->op >= Op::Exp && map->op <= Op::Atan) || map->op == Op::Pow;
  return node.is<ir::Contract>() || (node.is<ir::Reduce>() && node.as<ir::Reduce>()->combine == Op::Add);
}

/// The names of all quantized operators start this way.
bool quantizes(const ir::Node& node) {
  return node.is_map(Op::Round) && node.origin &&
         (node.origin->op_type.starts_with("Q") || node.origin->op_type.starts_with("DynamicQuantize"));
}

/// The doubt about each node, where `given` is that about the parameters. A region has one for all results.
std::vector<Doubt> doubts(const ir::Graph& graph, Doubt given) {
  std::vector<Doubt> all;
  for (const auto& node : graph.nodes) {
    Doubt doubt = node->is<ir::Parameter>() ? given : Doubt::None;
    for (const ir::Node* operand : node->operands) doubt = std::max(doubt, all[operand->id]);
    const auto include = [&](const ir::Graph& region) {
      for (const Doubt each : doubts(region, doubt)) doubt = std::max(doubt, each);
    };
    if (const auto* loop = node->as<ir::Loop>()) include(*loop->body);
    if (const auto* choice = node->as<ir::If>()) {
      for (const auto& branch : choice->branches) include(*branch);
    }
    if (is_approximate(*node)) doubt = std::max(doubt, Doubt::LastBits);
    all.push_back(doubt != Doubt::None && quantizes(*node) ? Doubt::Steps : doubt);
  }
  return all;
}

}  // namespace

std::vector<bool> quantized_results(const ir::Graph& graph) {
  const std::vector<Doubt> all = doubts(graph, Doubt::None);
  std::vector<bool> results;
  for (const ir::Node* result : graph.results) results.push_back(all[result->id] == Doubt::Steps);
  return results;
}

}  // namespace onnx2cpp::driver
