#include "compiler/passes/fusion.h"

#include <algorithm>
#include <ranges>

namespace onnx2cpp::passes {
namespace {

using namespace ir;

/// Bounds the size of a kernel, and the depth of recursion over its formula.
constexpr int kMostNodesPerStage = 200;

class Fusion {
 public:
  explicit Fusion(const Graph& graph) : users_(users_of(graph)), sites_(graph.nodes.size()) {
    for (const auto& node : graph.nodes) {
      widening_steps_.push_back(count_widening_steps(*node));
      unpacks_.push_back(unpacks_weights(*node));
      follows_sum_.push_back(follows_sum(*node));
    }
  }

  /// Users must have been decided first.
  bool fuse(const Node& node) {
    Site& site = sites_[node.id];
    site = {.root = node.id, .frame = node.id, .has_reduction = node.is<Reduce, Contract, Transform>()};
    if (unpacks_[node.id]) return node.is<Map>();
    const std::optional<Site> host =
        node.is<Map, Gather, Reduce, Contract, Transform>() ? find_host(node) : std::nullopt;
    if (!host || sites_[host->root].is_repeated) {
      site.is_repeated = widening_steps_[node.id] > 0 && !feeds_product(node);
      return site.is_repeated;
    }
    Site& stage = sites_[host->root];
    if (stage.size >= kMostNodesPerStage) return false;
    // What follows a reduction in its stage runs once for each of its results.
    if (site.has_reduction && (stage.has_reduction || host->frame != host->root)) return false;
    // A stage has one reduction, so the epilogue of a second is better off in a stage with that.
    if (stage.has_reduction && host->frame == host->root && follows_sum_[node.id]) return false;
    // Codes are a quarter the size of what they are made from, so they are the better thing to store.
    if (narrows(node) && host->frame != host->root) return false;
    stage.has_reduction |= site.has_reduction;
    ++stage.size;
    site = *host;
    return true;
  }

 private:
  struct Site {
    int root = 0;   ///< The stored node whose stage computes this one.
    int frame = 0;  ///< Nodes of one frame are computed at the same position.
    int size = 1;   ///< Of a root: the nodes in its stage.
    bool has_reduction = false;
    bool is_repeated = false;  ///< Each stage that needs it computes it.
  };

  /// How many operations make the node from a narrower tensor and constants, as dequantizing does. Zero if
  /// too many.
  int count_widening_steps(const Node& node) const {
    constexpr int kMostSteps = 4;
    if (node.is_map(Op::Cast) && bytes_of(node.operands[0]->type) <= 2 && bytes_of(node.type) == 4) return 1;
    const bool continues = node.is_map(Op::Cast) || ((node.is_map(Op::Sub) || node.is_map(Op::Mul)) &&
                                                     viewed(*node.operands[1]).is<Constant>());
    const int before = continues ? widening_steps_[node.operands[0]->id] : 0;
    return before > 0 && before < kMostSteps && bytes_of(node.type) == 4 ? before + 1 : 0;
  }

  static bool narrows(const Node& node) {
    return node.is_map(Op::Cast) && is_integer(node.type) &&
           bytes_of(node.type) < bytes_of(node.operands[0]->type) && bytes_of(node.type) <= 2;
  }

  /// Whether the node could be in the epilogue of a product, and is not past the codes that this ends in.
  bool follows_sum(const Node& node) const {
    return node.is<Map>() && std::ranges::any_of(node.operands, [&](const Node* each) {
             return users_[each->id].size() == 1 &&
                    (each->is<Contract, Transform>() || (follows_sum_[each->id] && !narrows(*each)));
           });
  }

  /// Whether the node is made of pinned constants, and so must not be stored.
  bool unpacks_weights(const Node& node) const {
    if (const auto* constant = node.as<Constant>()) return constant->pinned;
    return node.is<Map, View>() &&
           std::ranges::any_of(node.operands, [&](const Node* each) { return unpacks_[each->id]; });
  }

  bool feeds_product(const Node& node) const {
    return std::ranges::any_of(users_[node.id], [&](const Node* user) {
      return user != nullptr &&
             (user->is<Contract, Transform>() || (user->is<View>() && feeds_product(*user)));
    });
  }

  static bool reads_pointwise(const Node* user, const Node& operand) {
    return user != nullptr && (user->is<Map>() || (user->is<Gather>() && user->operands[0] != &operand));
  }

  /// The one place where all of the node's users need it.
  std::optional<Site> find_host(const Node& node) const {
    const std::vector<const Node*>& users = users_[node.id];
    const Node* first = users.at(0);
    if (first == nullptr) return std::nullopt;
    if (users.size() == 1 && first->is<View, Reduce>()) {
      if (!always_at_most(element_count(iteration_space(*first)), element_count(node.shape)))
        return std::nullopt;
      const std::optional<Site> host = first->is<View>() ? find_host(*first) : sites_[first->id];
      return host ? std::optional(Site{.root = host->root, .frame = node.id}) : std::nullopt;
    }
    const Site& site = sites_[first->id];
    const bool together = std::ranges::all_of(users, [&](const Node* user) {
      return reads_pointwise(user, node) && sites_[user->id].frame == site.frame;
    });
    return together ? std::optional(site) : std::nullopt;
  }

  std::vector<std::vector<const Node*>> users_;
  std::vector<Site> sites_;
  std::vector<int> widening_steps_;
  std::vector<bool> unpacks_;
  std::vector<bool> follows_sum_;
};

}  // namespace

std::vector<bool> choose_fused_nodes(const Graph& graph) {
  Fusion fusion(graph);
  std::vector<bool> fused(graph.nodes.size());
  for (const auto& node : graph.nodes | std::views::reverse) fused[node->id] = fusion.fuse(*node);
  return fused;
}

}  // namespace onnx2cpp::passes
