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
std::vector<Doubt> doubts(const ir::Graph& graph, Doubt given, const std::set<const ir::Node*>& shared) {
  std::vector<Doubt> all;
  for (const auto& node : graph.nodes) {
    Doubt doubt = node->is<ir::Parameter>() ? given : Doubt::None;
    for (const ir::Node* operand : node->operands) doubt = std::max(doubt, all[operand->id]);
    const auto include = [&](const ir::Graph& region) {
      for (const Doubt each : doubts(region, doubt, {})) doubt = std::max(doubt, each);
    };
    if (const auto* loop = node->as<ir::Loop>()) include(*loop->body);
    if (const auto* choice = node->as<ir::If>()) {
      for (const auto& branch : choice->branches) include(*branch);
    }
    if (is_approximate(*node)) doubt = std::max(doubt, Doubt::LastBits);
    if (shared.contains(node.get())) doubt = Doubt::None;
    all.push_back(doubt != Doubt::None && quantizes(*node) ? Doubt::Steps : doubt);
  }
  return all;
}

}  // namespace

std::vector<Leeway> quantized_results(const ir::Graph& graph, const std::set<const ir::Node*>& shared) {
  const std::vector<Doubt> all = doubts(graph, Doubt::None, shared);
  std::vector<Leeway> results;
  for (const ir::Node* result : graph.results) {
    const Leeway unless_shared = all[result->id] == Doubt::Steps ? Leeway::ManySteps : Leeway::None;
    results.push_back(shared.contains(result) ? Leeway::OneStep : unless_shared);
  }
  return results;
}

std::set<const ir::Node*> inexact_steps(const ir::Graph& graph) {
  std::set<const ir::Node*> inexact, steps;
  for (const auto& node : graph.nodes) {
    // Scales may be multiplied together in any order.
    const bool scales = is_float(node->type) && node->is_map(Op::Mul);
    if (scales || is_approximate(*node) || node->is<ir::If, ir::Loop>() ||
        std::ranges::any_of(node->operands, [&](const ir::Node* each) { return inexact.contains(each); })) {
      inexact.insert(node.get());
    }
    if (quantizes(*node) && inexact.contains(node.get())) steps.insert(node->operands[0]);
  }
  return steps;
}

}  // namespace onnx2cpp::driver
