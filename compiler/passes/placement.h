#pragma once

#include <optional>
#include <vector>

#include "compiler/ir/schedule.h"
#include "compiler/passes/layout.h"

namespace onnx2cpp::passes {

/// Decides where the stored nodes of one graph or region lie. Going backwards from the results, each
/// concatenation, reshape and result offers its memory to the node that it would otherwise copy.
class Placement {
 public:
  /// `destinations` says where the results must end up. One that is absent may lie anywhere.
  Placement(const ir::Graph& graph, const std::vector<ir::Location>& arguments,
            const std::vector<std::optional<ir::Location>>& destinations, std::vector<ir::Buffer>& buffers);

  /// Nothing for a node that is not in memory: one that is fused, or that follows from coordinates.
  std::optional<ir::Location> location(const ir::Node& node) const;
  const AxisOrder& order(const ir::Node& node) const { return orders_[node.id]; }
  bool is_fused(const ir::Node& node) const { return fused_[node.id]; }

  /// Where each operand of a Concat or a Merge has to be for the node to be complete.
  std::vector<ir::Location> parts(const ir::Node& node) const;
  /// The id of the last Bind that the value needs, or -1.
  int known_after(const ir::Affine& affine) const;
  /// Adds a buffer to the workspace.
  ir::Location allocate(Type type, const Shape& shape, const AxisOrder& order);

 private:
  bool is_stored(const ir::Node& node) const;
  void offer(const ir::Node& node, const ir::Location& memory);
  void alias_operand(const ir::Node& merge);

  std::vector<ir::Buffer>& buffers_;
  std::vector<bool> fused_;
  std::vector<AxisOrder> orders_;
  std::vector<std::optional<ir::Location>> homes_;
  std::map<std::string, int> binding_nodes_;
};

/// Adds a dense buffer that is otherwise like `buffer`.
ir::Location add_buffer(std::vector<ir::Buffer>& buffers, ir::Buffer buffer, const Shape& shape,
                        const AxisOrder& order);

}  // namespace onnx2cpp::passes
