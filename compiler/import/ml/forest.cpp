// Every kind of node is rewritten into tests of one form, `column <= threshold`, which a missing value
// fails. The columns are the features and, where some test needs them, their negations. One level of all
// trees is then a few gathers and one comparison, with no branch.
#include "compiler/import/ml/forest.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "compiler/import/ml/scores.h"

namespace onnx2cpp::importer {
namespace {

constexpr double kNever = std::numeric_limits<double>::quiet_NaN();

/// A test or a leaf.
struct Step {
  int64_t column = 0;  ///< A leaf has its number here instead.
  double threshold = kNever;
  int64_t next = -1;  ///< The slot of the step after a failure; the one after a success follows it.
  int depth = 0;      ///< The most tests from here to a leaf.
};

class Tables {
 public:
  /// The roots take the first slots.
  Tables(const Forest& forest, int64_t features, Type type)
      : forest_(forest),
        features_(features),
        type_(type),
        steps_(forest.nodes.size()),
        slots_(forest.roots.size()) {
    for (size_t tree = 0; tree < forest.roots.size(); ++tree) {
      const Step root = convert_tree(forest.roots[tree]);
      slots_[tree] = root;
      depth_ = std::max(depth_, root.depth);
    }
  }

  const std::vector<const TreeNode*>& leaves() const { return leaves_; }

  /// The number of the leaf that each row reaches in each tree.
  Value walk(Value rows) const {
    ir::Builder& builder = *rows.builder;
    std::vector<int64_t> columns;
    std::vector<double> thresholds;
    std::vector<int64_t> nexts;
    for (const Step& slot : slots_) {
      columns.push_back(slot.column);
      thresholds.push_back(slot.threshold);
      nexts.push_back(slot.next < 0 ? std::ssize(nexts) : slot.next);  // A leaf leads to itself.
    }
    const Value column = integer_vector(builder, columns, Type::Int32);
    const Value threshold = builder.constant(ir::Array::from_doubles(type_, {length(slots_)}, thresholds));
    const Value next = integer_vector(builder, nexts, Type::Int32);
    if (negates_) rows = ir::concat({rows, -rows}, 1);
    const Dim trees = length(forest_.roots);
    const Value roots = broadcast_to(iota(builder, trees, Type::Int32), {rows.dim(0), trees});
    const Value reached = builder.loop(depth_, {roots}, [&](const Dim&, const Values& slot) {
      const Value feature = builder.gather(rows, {ir::axis(0), 0}, {1}, {take(column, slot[0], 0)});
      const Value passes = feature <= take(threshold, slot[0], 0);
      return ir::Trip{{take(next, slot[0], 0) + cast(passes, Type::Int32)}, {}};
    })[0];
    return take(column, reached, 0);
  }

 private:
  /// Without recursion, since a tree may be as deep as it is large.
  Step convert_tree(int root) {
    std::vector<int> path = {root};
    while (!steps_[root]) {
      if (path.size() > forest_.nodes.size()) fail("a tree has a cycle, so the model is invalid");
      const TreeNode& node = forest_.nodes[path.back()];
      if (node.mode != NodeMode::Leaf && !(steps_[node.if_true] && steps_[node.if_false])) {
        path.push_back(steps_[node.if_true] ? node.if_false : node.if_true);
        continue;
      }
      steps_[path.back()] = convert(node);
      path.pop_back();
    }
    return *steps_[root];
  }

  Step convert(const TreeNode& node) {
    if (node.mode == NodeMode::Leaf) {
      leaves_.push_back(&node);
      return {.column = length(leaves_) - 1};
    }
    if (node.feature < 0 || node.feature >= features_)
      fail<ShapeError>("a tree tests feature {}, but its input has {}", node.feature, features_);
    const Step yes = *steps_[node.if_true];
    const Step no = *steps_[node.if_false];
    const bool missing = node.missing_is_true;
    if (node.mode == NodeMode::NotEqual) return among(node.feature, node.values, no, yes, false);
    if (node.mode == NodeMode::Equal || node.mode == NodeMode::Member)
      return among(node.feature, node.values, yes, no, missing);
    const double value = node.values[0];
    if (std::isnan(value)) return split(node.feature, kInfinity, false, no, yes, !missing);
    const bool strict = node.mode == NodeMode::Less || node.mode == NodeMode::AtLeast;
    const bool low_is_true = node.mode == NodeMode::AtMost || node.mode == NodeMode::Less;
    return low_is_true ? split(node.feature, value, strict, yes, no, missing)
                       : split(node.feature, value, strict, no, yes, !missing);
  }

  /// Goes to `low` if the feature is at most `value`, or below it if `strict`.
  Step split(int64_t feature, double value, bool strict, const Step& low, const Step& high,
             bool missing_is_low) {
    if (!missing_is_low) return test(feature, greatest_passing(value, strict), low, high);
    negates_ = true;
    return test(features_ + feature, greatest_passing(-value, !strict), high, low);
  }

  Step among(int64_t feature, const std::vector<double>& values, const Step& in, const Step& out,
             bool missing_is_in) {
    std::set<double> members;
    for (const double value : values) {
      if (!std::isnan(value)) members.insert(value);
    }
    const Step found = search(feature, std::vector(members.begin(), members.end()), in, out);
    return missing_is_in ? test(feature, kInfinity, found, in) : found;
  }

  /// A binary search. A missing value is not found.
  Step search(int64_t feature, std::span<const double> members, const Step& in, const Step& out) {
    if (members.empty()) return out;
    const size_t middle = (members.size() - 1) / 2;
    const Step low = members.size() == 1 ? test(feature, greatest_passing(members[0], true), out, in)
                                         : search(feature, members.first(middle + 1), in, out);
    return test(feature, greatest_passing(members[middle], false), low,
                search(feature, members.subspan(middle + 1), in, out));
  }

  /// The greatest number of the features' type that is at most `value`, or below it if `strict`.
  double greatest_passing(double value, bool strict) const {
    if (strict && value == -kInfinity) return kNever;
    const double nearest = Scalar::from_double(type_, value).as_double();
    if (strict ? nearest < value : nearest <= value) return nearest;
    if (type_ == Type::Float64) return std::nextafter(nearest, -kInfinity);
    return std::nextafter(static_cast<float>(nearest), -std::numeric_limits<float>::infinity());
  }

  Step test(int64_t column, double threshold, const Step& success, const Step& failure) {
    slots_.insert(slots_.end(), {failure, success});
    return {column, threshold, length(slots_) - 2, std::max(success.depth, failure.depth) + 1};
  }

  const Forest& forest_;
  int64_t features_;
  Type type_;
  std::vector<std::optional<Step>> steps_;  ///< For each node of the forest.
  std::vector<Step> slots_;
  std::vector<const TreeNode*> leaves_;
  int depth_ = 0;
  bool negates_ = false;
};

/// How many of a tree's leaves give a weight to each target, and how many leaves it has.
struct TreeTargets {
  std::map<int64_t, int> uses;
  int leaves = 0;
};

TreeTargets targets_of(const Forest& forest, int root) {
  TreeTargets found;
  std::set<int> seen;
  for (std::vector<int> open = {root}; !open.empty();) {
    const int position = open.back();
    open.pop_back();
    if (!seen.insert(position).second) continue;
    const TreeNode& node = forest.nodes[position];
    if (node.mode != NodeMode::Leaf) {
      open.insert(open.end(), {node.if_true, node.if_false});
      continue;
    }
    ++found.leaves;
    for (const auto& [target, weight] : std::map(node.weights.begin(), node.weights.end())) {
      if (target < 0 || target >= forest.targets)
        fail("a leaf has a weight for target {}, but there are {}", target, forest.targets);
      ++found.uses[target];
    }
  }
  return found;
}

/// One row for each leaf. With one column, it takes a leaf's weights whatever their targets.
ir::Array leaf_table(const std::vector<const TreeNode*>& leaves, int64_t columns, Op combine, Type type) {
  std::vector<double> table(leaves.size() * columns, identity_of(combine, type).as_double());
  for (size_t leaf = 0; leaf < leaves.size(); ++leaf) {
    for (const auto& [target, weight] : leaves[leaf]->weights) {
      double& entry = table[leaf * columns + (columns == 1 ? 0 : target)];
      if (combine == Op::Add) {
        entry += weight;
      } else {
        entry = combine == Op::Min ? std::min(entry, weight) : std::max(entry, weight);
      }
    }
  }
  return ir::Array::from_doubles(type, {length(leaves), columns}, table);
}

Value has_weights(const std::vector<const TreeNode*>& leaves, int64_t targets, Value reached) {
  const ir::Array table(Type::Bool, {length(leaves), targets});
  for (int leaf = 0; leaf < length(leaves); ++leaf) {
    for (const auto& [target, weight] : leaves[leaf]->weights)
      table.set(leaf * targets + target, {Type::Bool, 1});
  }
  return reduce(Op::Or, take(reached.builder->constant(table), reached, 0), {1}, false);
}

}  // namespace

ForestScores run_forest(const Forest& forest, Value rows, Op combine, bool in_order) {
  ir::Builder& builder = *rows.builder;
  if (forest.roots.empty()) fail("it has no trees");
  const Tables tables(forest, fixed(rows.dim(1), "the number of features"), rows.type());
  std::vector<int64_t> only_targets;  // Of those trees that serve one target, as boosted ones do.
  std::set<int64_t> always_scored;
  for (const int root : forest.roots) {
    const TreeTargets tree = targets_of(forest, root);
    if (tree.uses.size() <= 1) only_targets.push_back(tree.uses.empty() ? 0 : tree.uses.begin()->first);
    for (const auto& [target, uses] : tree.uses) {
      if (uses == tree.leaves) always_scored.insert(target);
    }
  }

  const Value reached = tables.walk(rows);
  const bool one_each = only_targets.size() == forest.roots.size();
  const Value table =
      builder.constant(leaf_table(tables.leaves(), one_each ? 1 : forest.targets, combine, rows.type()));
  // Samples by targets by trees.
  Value weights = transpose(take(table, reached, 0), {0, 2, 1});
  if (one_each && forest.targets > 1) {
    const Value serves = equal(integer_vector(builder, only_targets, Type::Int32),
                               unsqueeze(iota(builder, forest.targets, Type::Int32), 1));
    weights = select(serves, weights, builder.constant(identity_of(combine, rows.type())));
  }
  const Value scores = in_order ? pick(builder.prefix(combine, weights, 2), 2, length(forest.roots) - 1)
                                : reduce(combine, weights, {2}, false);
  const Value scored = std::ssize(always_scored) == forest.targets
                           ? full(builder, {Type::Bool, 1}, scores.shape())
                           : has_weights(tables.leaves(), forest.targets, reached);
  return {combine == Op::Add ? scores : select(scored, scores, 0), scored};
}

}  // namespace onnx2cpp::importer
