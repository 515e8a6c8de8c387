#include "compiler/quantizer/plan.h"

#include <algorithm>
#include <ranges>
#include <span>

namespace onnx2cpp::quantizer {
namespace {

using Names = std::set<std::string>;

std::span<const std::string> operands_of(const NodeDef& node) {
  return std::span(node.inputs).first(operand_count(node));
}

bool any_in(std::span<const std::string> tensors, const Names& names) {
  return std::ranges::any_of(tensors, [&](const std::string& name) { return names.contains(name); });
}

bool can_quantize(const Network& network, const NodeDef& node) {
  if (role_of(node) == Role::Float || network.kept_nodes.contains(node.name)) return false;
  const auto is_activation = [&](const std::string& name) { return network.is_activation(name); };
  const auto is_usable = [&](const std::string& name) {
    return is_activation(name) || network.constant(name);
  };
  if (node.op_type.starts_with("Conv") && !weights_of(network, node)) return false;
  return std::ranges::all_of(operands_of(node), is_usable) &&
         std::ranges::any_of(operands_of(node), is_activation);
}

/// The nodes that can be quantized, and are products or are reached from one through such nodes.
std::vector<const NodeDef*> candidates(const Network& network) {
  std::vector<const NodeDef*> nodes;
  Names reached;
  for (const NodeDef& node : network.nodes) {
    if (!can_quantize(network, node)) continue;
    if (role_of(node) != Role::Product && !any_in(operands_of(node), reached)) continue;
    nodes.push_back(&node);
    reached.insert(node.outputs.begin(), node.outputs.end());
  }
  return nodes;
}

class Planner {
 public:
  explicit Planner(const Network& network) : network_(network), readers_(network.sole_readers()) {}

  Plan run() && {
    choose_nodes();
    for (const NodeDef& node : network_.nodes) {
      if (plan_.nodes.contains(&node)) place_results(node);
    }
    for (const std::string& tensor : tensors_) plan_.range_owners[tensor] = range_owner(tensor);
    return std::move(plan_);
  }

 private:
  void choose_nodes() {
    const std::vector<const NodeDef*> nodes = candidates(network_);
    for (const NodeDef* node : std::views::reverse(nodes)) {
      if (role_of(*node) != Role::Product && !any_in(node->outputs, tensors_)) continue;
      plan_.nodes.insert(node);
      for (const std::string& operand : operands_of(*node)) {
        if (network_.is_activation(operand)) tensors_.insert(operand);
      }
    }
  }

  /// The quantized node that alone reads `tensor`, or null.
  const NodeDef* sole_reader(const std::string& tensor) const {
    const auto found = readers_.find(tensor);
    if (found == readers_.end()) return nullptr;
    const NodeDef* reader = &network_.nodes[found->second];
    return plan_.nodes.contains(reader) ? reader : nullptr;
  }

  void place_results(const NodeDef& node) {
    if (role_of(node) == Role::Move) {
      for (const std::string& result : node.outputs) {
        if (!network_.is_activation(result)) continue;
        tensors_.insert(result);
        moved_from_[result] = node.inputs[0];
      }
      return;
    }
    if (absorbed_.contains(&node)) return;
    std::string result = node.outputs[0];
    for (const NodeDef* next = sole_reader(result);
         next != nullptr && role_of(*next) == Role::Clamp && next->inputs[0] == result;
         next = sole_reader(result)) {
      tensors_.erase(result);
      absorbed_.insert(next);
      result = next->outputs[0];
    }
    plan_.layers.push_back({&node, result});
  }

  std::string range_owner(const std::string& tensor) const {
    if (moved_from_.contains(tensor)) return range_owner(moved_from_.at(tensor));
    // A part that already has the range of the whole is rounded once, and joined by a plain copy.
    const NodeDef* reader = sole_reader(tensor);
    if (reader != nullptr && reader->op_type == "Concat" && tensors_.contains(reader->outputs[0]))
      return range_owner(reader->outputs[0]);
    return tensor;
  }

  const Network& network_;
  std::map<std::string, size_t> readers_;
  Names tensors_;  ///< The quantized activations.
  std::map<std::string, std::string> moved_from_;
  std::set<const NodeDef*> absorbed_;
  Plan plan_;
};

}  // namespace

Plan plan_quantization(const Network& network) { return Planner(network).run(); }

}  // namespace onnx2cpp::quantizer
