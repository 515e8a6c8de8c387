// The tree ensembles of ai.onnx.ml.
#include <algorithm>
#include <cmath>
#include <set>

#include "compiler/import/messages.h"
#include "compiler/import/ml/forest.h"
#include "compiler/import/ml/scores.h"

namespace onnx2cpp::importer {
namespace {

/// Numbers from a list, or from the tensor that stands in for it.
std::vector<double> numbers(const Call& call, const std::string& name) {
  for (const std::string& each : {name + "_as_tensor", name}) {
    if (call.has(each) && call.attribute(each).tensor)
      return computed_array(call.attribute(each).tensor()).to_doubles();
  }
  return call.reals(name);
}

/// Attributes that have one entry for each node, or for each weight.
struct Columns {
  const Call& call;
  size_t count;

  template <typename List>
  List checked(List list, const std::string& name) const {
    if (list.size() != count) fail("its attribute {} has {} entries, but needs {}", name, list.size(), count);
    return list;
  }
  std::vector<int64_t> integers(const std::string& name) const { return checked(call.integers(name), name); }
  std::vector<double> reals(const std::string& name) const { return checked(numbers(call, name), name); }
  std::vector<int64_t> missing_is_true() const {
    const std::string name = "nodes_missing_value_tracks_true";
    return call.integers(name).empty() ? std::vector<int64_t>(count) : integers(name);
  }
};

NodeMode named_mode(const std::string& name) {
  static const std::map<std::string_view, NodeMode> kModes = {
      {"BRANCH_LEQ", NodeMode::AtMost}, {"BRANCH_LT", NodeMode::Less},  {"BRANCH_GTE", NodeMode::AtLeast},
      {"BRANCH_GT", NodeMode::Greater}, {"BRANCH_EQ", NodeMode::Equal}, {"BRANCH_NEQ", NodeMode::NotEqual},
      {"LEAF", NodeMode::Leaf}};
  const auto found = kModes.find(name);
  if (found == kModes.end()) fail("a node has the unknown mode {}", quote(name));
  return found->second;
}

/// Joins each chain of tests for equality that share their true branch into one test of membership.
/// That is how exporters spell a split on categories, and a search makes it far less deep.
void join_equalities(std::vector<TreeNode>& nodes, const std::vector<int>& parents) {
  for (TreeNode& node : nodes) {
    while (node.mode == NodeMode::Equal && parents[node.if_false] == 1) {
      TreeNode& next = nodes[node.if_false];
      if (&next == &node || next.mode != NodeMode::Equal || next.feature != node.feature ||
          next.if_true != node.if_true)
        break;
      node.values = join(std::move(node.values), next.values);
      node.missing_is_true = node.missing_is_true || next.missing_is_true;
      node.if_false = next.if_false;
      next = {};
    }
  }
}

/// The form in which nodes are named by tree and number. `kind` starts the names of the weights' attributes.
Forest read_numbered_forest(const Call& call, const std::string& kind, int64_t targets) {
  const std::vector<int64_t> trees = call.integers("nodes_treeids");
  const Columns nodes{call, trees.size()};
  const std::vector<int64_t> ids = nodes.integers("nodes_nodeids");
  Forest forest{.targets = targets};
  std::map<std::pair<int64_t, int64_t>, int> positions;
  std::set<int64_t> seen_trees;
  for (int i = 0; i < length(trees); ++i) {
    if (!positions.emplace(std::pair(trees[i], ids[i]), i).second)
      fail("tree {} has node {} twice", trees[i], ids[i]);
    if (seen_trees.insert(trees[i]).second) forest.roots.push_back(i);
  }
  const auto position_of = [&](int64_t tree, int64_t id) {
    const auto found = positions.find({tree, id});
    if (found == positions.end()) fail("tree {} lacks node {}, so the model is invalid", tree, id);
    return found->second;
  };

  const std::vector<std::string> modes = nodes.checked(call.texts("nodes_modes"), "nodes_modes");
  const std::vector<int64_t> features = nodes.integers("nodes_featureids");
  const std::vector<double> values = nodes.reals("nodes_values");
  const std::vector<int64_t> missing = nodes.missing_is_true();
  const std::vector<int64_t> if_true = nodes.integers("nodes_truenodeids");
  const std::vector<int64_t> if_false = nodes.integers("nodes_falsenodeids");
  std::vector<int> parents(trees.size());
  for (const int root : forest.roots) ++parents[root];
  for (size_t i = 0; i < trees.size(); ++i) {
    TreeNode& node =
        forest.nodes.emplace_back(named_mode(modes[i]), features[i], std::vector{values[i]}, missing[i] != 0);
    if (node.mode == NodeMode::Leaf) continue;
    ++parents[node.if_true = position_of(trees[i], if_true[i])];
    ++parents[node.if_false = position_of(trees[i], if_false[i])];
  }
  join_equalities(forest.nodes, parents);

  const std::vector<int64_t> weight_trees = call.integers(kind + "_treeids");
  const Columns weights{call, weight_trees.size()};
  const std::vector<int64_t> weight_nodes = weights.integers(kind + "_nodeids");
  const std::vector<int64_t> weight_targets = weights.integers(kind + "_ids");
  const std::vector<double> amounts = weights.reals(kind + "_weights");
  for (size_t i = 0; i < amounts.size(); ++i)
    forest.nodes[position_of(weight_trees[i], weight_nodes[i])].weights.emplace_back(weight_targets[i],
                                                                                     amounts[i]);
  return forest;
}

/// TreeEnsemble's form, in which tests and leaves are two lists.
Forest read_listed_forest(const Call& call) {
  const std::vector<double> modes = numbers(call, "nodes_modes");
  const Columns nodes{call, modes.size()};
  const std::vector<int64_t> leaf_targets = call.integers("leaf_targetids");
  const std::vector<double> leaf_weights = Columns{call, leaf_targets.size()}.reals("leaf_weights");
  const auto position_of = [&](int64_t index, bool is_leaf) {
    if (index < 0 || index >= (is_leaf ? length(leaf_targets) : length(modes)))
      fail("it lacks {} {}, so the model is invalid", is_leaf ? "leaf" : "node", index);
    return static_cast<int>(index) + (is_leaf ? length(modes) : 0);
  };
  const auto branches = [&](const std::string& side) {
    const std::vector<int64_t> is_leaf = nodes.integers("nodes_" + side + "leafs");
    std::vector<int> positions;
    for (const int64_t index : nodes.integers("nodes_" + side + "nodeids"))
      positions.push_back(position_of(index, is_leaf[positions.size()] != 0));
    return positions;
  };

  const std::vector<int> if_true = branches("true");
  const std::vector<int> if_false = branches("false");
  const std::vector<int64_t> features = nodes.integers("nodes_featureids");
  const std::vector<double> splits = nodes.reals("nodes_splits");
  const std::vector<int64_t> missing = nodes.missing_is_true();
  const std::vector<double> members = numbers(call, "membership_values");
  auto next_member = members.begin();
  Forest forest{.targets = call.count("n_targets")};
  for (size_t i = 0; i < modes.size(); ++i) {
    if (!(modes[i] >= 0 && modes[i] <= static_cast<int>(NodeMode::Member)))
      fail("a node has the unknown mode {}", modes[i]);
    TreeNode& node =
        forest.nodes.emplace_back(static_cast<NodeMode>(modes[i]), features[i], std::vector{splits[i]},
                                  missing[i] != 0, if_true[i], if_false[i]);
    if (node.mode != NodeMode::Member) continue;
    const auto end = std::find_if(next_member, members.end(), [](double value) { return std::isnan(value); });
    node.values.assign(next_member, end);
    next_member = end == members.end() ? end : end + 1;
  }
  for (size_t i = 0; i < leaf_targets.size(); ++i)
    forest.nodes.push_back({.weights = {{leaf_targets[i], leaf_weights[i]}}});
  for (const int64_t root : call.integers("tree_roots")) forest.roots.push_back(position_of(root, false));
  return forest;
}

Value tree_rows(const Call& call) {
  return feature_rows(call, call.input(0).type() == Type::Float64 ? Type::Float64 : Type::Float32);
}

Value aggregate(const Forest& forest, Value rows, std::string_view function) {
  Op combine = Op::Add;
  if (function == "MIN" || function == "MAX") combine = function == "MIN" ? Op::Min : Op::Max;
  const Value scores = run_forest(forest, rows, combine).scores;
  return function == "AVERAGE" ? scores / forest.roots.size() : scores;
}

/// Adds base values to the first columns.
Value with_base(Value scores, std::vector<double> base) {
  const int64_t columns = scores.dim(1).value();
  if (length(base) > columns) fail("it has {} base values for {} targets", base.size(), columns);
  base.resize(columns);
  return scores + scores.builder->constant(ir::Array::from_doubles(scores.type(), {columns}, base));
}

Value tree_ensemble(const Call& call) {
  constexpr std::array kFunctions = {"AVERAGE", "SUM", "MIN", "MAX"};
  const int64_t function = call.integer("aggregate_function");
  const int64_t transform = call.integer("post_transform");
  if (function < 0 || function >= length(kFunctions)) fail("its aggregate_function {} is unknown", function);
  if (transform < 0 || transform > static_cast<int>(Transform::Probit))
    fail("its post_transform {} is unknown", transform);
  return transformed(aggregate(read_listed_forest(call), tree_rows(call), kFunctions[function]),
                     static_cast<Transform>(transform));
}

Value tree_regressor(const Call& call) {
  const Forest forest = read_numbered_forest(call, "target", call.count("n_targets"));
  const Value scores =
      aggregate(forest, tree_rows(call), call.choice("aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"}));
  return transformed(cast(with_base(scores, numbers(call, "base_values")), Type::Float32),
                     post_transform(call));
}

TypedValues tree_classifier(const Call& call) {
  const TypedValue labels = class_labels(call);
  const Forest forest = read_numbered_forest(call, "class", labels.value.dim(0).value());
  const std::vector<double> base = numbers(call, "base_values");
  const std::vector<int64_t> ids = call.integers("class_ids");
  const bool votes =
      std::ranges::all_of(numbers(call, "class_weights"), [](double weight) { return weight >= 0; });
  // Votes often tie, and then the order of adding them decides the label.
  const ForestScores found = run_forest(forest, tree_rows(call), Op::Add, votes);
  const Value scores = cast(with_base(found.scores, base), Type::Float32);
  const Transform transform = post_transform(call);

  if (forest.targets != 2 || std::set(ids.begin(), ids.end()).size() != 1) {
    const Value counts = found.scored | (call.builder->index(forest.targets) < base.size());
    return {labels_of(labels, best_class(select(counts, scores, -kInfinity))),
            {transformed(scores, transform)}};
  }
  // A binary classifier that scores one class. Exporters mean the second, whichever they name.
  const Value score = slice(scores, 1, ids[0], 1);
  const Value is_second = squeeze(score, 1) > (votes ? 0.5 : 0);
  const bool has_one_column = ids[0] == 0 && base.size() < 2;
  return {labels_of(labels, is_second),
          {has_one_column ? both_classes(score, votes, transform) : transformed(scores, transform)}};
}

}  // namespace

Operators tree_operators() {
  return {
      {"TreeEnsemble", tree_ensemble, "", kMlDomain},
      {"TreeEnsembleClassifier", tree_classifier, "", kMlDomain, Takes::NumbersAndStrings},
      {"TreeEnsembleRegressor", tree_regressor, "", kMlDomain},
  };
}

}  // namespace onnx2cpp::importer
