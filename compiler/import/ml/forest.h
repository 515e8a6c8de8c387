// Decision trees, as tables that all trees and all rows walk at once.
#pragma once

#include <span>

#include "compiler/import/ops/common.h"

namespace onnx2cpp::importer {

/// In the order in which TreeEnsemble numbers them.
enum class NodeMode : uint8_t { AtMost, Less, AtLeast, Greater, Equal, NotEqual, Member, Leaf };

struct TreeNode {
  NodeMode mode = NodeMode::Leaf;
  int64_t feature = 0;
  std::vector<double> values;  ///< The threshold, or the members of the set.
  bool missing_is_true = false;
  int if_true = 0;  ///< Positions in the forest's nodes.
  int if_false = 0;
  std::vector<std::pair<int64_t, double>> weights;  ///< Of a leaf: targets, and what it gives them.
};

/// Nodes may be shared, within a tree or between trees.
struct Forest {
  std::vector<TreeNode> nodes;
  std::vector<int> roots;
  int64_t targets = 1;
};

/// The weights of the leaves that rows reach, combined over the trees.
struct ForestScores {
  Value scores;  ///< One row for each sample, one column for each target. Zero where no leaf gave a weight.
  Value scored;  ///< Whether some leaf gave one.
};

/// `combine` is Add, Min or Max, and takes the trees one by one if `in_order`. `rows` are floats.
/// Throws ModelError if a tree has a cycle, or a feature or a target is out of range.
ForestScores run_forest(const Forest& forest, Value rows, Op combine, bool in_order = false);

}  // namespace onnx2cpp::importer
