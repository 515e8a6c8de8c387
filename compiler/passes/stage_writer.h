#pragma once

#include "compiler/ir/schedule.h"
#include "compiler/passes/placement.h"

namespace onnx2cpp::passes {

/// Appends the stages for the nodes of one graph or region.
class StageWriter {
 public:
  StageWriter(Placement& placement, ir::Steps& steps) : placement_(placement), steps_(steps) {}

  /// Computes a stored node, with the nodes that are fused into it.
  void compute(const ir::Node& node);
  /// Puts the node's value at `destination`, unless it is there already.
  void copy(const ir::Node& node, const ir::Location& destination);
  /// Copies a tensor of the node's type and shape.
  void copy(const ir::Node& like, const ir::Location& source, const ir::Location& destination);
  /// Where the node's value is, after storing it if it was not in memory.
  ir::Location in_memory(const ir::Node& node);
  /// Copies the node to a new buffer.
  ir::Location duplicate(const ir::Node& node, const AxisOrder& order);

 private:
  class Formula;

  Placement& placement_;
  ir::Steps& steps_;
};

}  // namespace onnx2cpp::passes
