#pragma once

#include <string_view>
#include <vector>

#include "compiler/ir/schedule.h"
#include "compiler/target/target.h"

namespace onnx2cpp::kernel {

/// Vectors hold such integers extended to Int32.
inline bool is_narrow(Type type) { return bytes_of(type) < 4; }

/// What planners and emitters ask about a stage. Costs are rough cycles on a core with two vector
/// units and two load units; only their ratios matter.
class StageFacts {
 public:
  /// The values that feed the reduction, or those that do not.
  enum class Part : uint8_t { Terms, Epilogue };

  StageFacts(const ir::Stage& stage, const std::vector<ir::Buffer>& buffers, const Target& target);

  const ir::Stage& stage;
  const std::vector<ir::Buffer>& buffers;
  const Target& target;
  /// Whether the model has more weights than stay in the second-level cache.
  bool weights_are_cold = false;
  bool favors_size = false;

  bool varies(int value, int axis) const { return axis >= 0 && varies_[axis][value]; }
  bool is_in(Part part, int value) const { return (part == Part::Terms ? in_terms_ : in_epilogue_)[value]; }
  int use_count(int value) const { return use_counts_[value]; }
  std::vector<int> loads(Part part) const;
  const ir::Buffer& buffer_of(int load) const { return buffers[stage.formula[load].location.buffer]; }
  Dim stride(int load, int axis) const { return stage.formula[load].location.address.stride(axis); }
  bool is_contiguous(int load, int axis) const;
  bool is_contraction() const;
  /// Whether the buffer is too large to be in the second-level cache when the stage comes to it.
  bool is_distant(int buffer) const {
    return buffers[buffer].kind != ir::Buffer::Kind::Constant && buffers[buffer].ring_rows == 0 &&
           buffers[buffer].aligned_bytes() > target.l2_bytes / 2;
  }
  bool has_blocks() const { return !stage.factors.empty() || !stage.crops.empty(); }
  bool multiplies_bytes() const {
    return is_contraction() && stage.formula[stage.reduction()].multiplies_bytes;
  }
  /// Whether the stage sums floats that are products of words, each of which holds two float16.
  bool multiplies_halves() const {
    return is_contraction() && stage.formula[stage.reduction()].type == Type::Float32 &&
           stage.formula[stage.formula[stage.reduction()].operands[0]].type == Type::Int32;
  }
  /// Whether it stores floats as float16.
  bool stores_halves() const { return buffers[stage.output.buffer].type != stage.formula.back().type; }
  /// The loads of the data and the weights, if the stage sums products of single bytes that the target's dot
  /// product takes.
  std::optional<std::pair<int, int>> single_bytes() const;
  /// An 8-bit code that is `clamp(value, low, high) + zero_point`, all of which its type holds.
  struct Clamped {
    int value;
    int64_t low, high, zero_point;
  };
  std::optional<Clamped> as_clamped(int code) const;
  bool is_word_of_bytes(int load) const {
    return stage.formula[load].type == Type::Int32 && is_narrow(buffer_of(load).type);
  }
  /// Whether the load is of groups of four narrow factors that lie on their own boundaries. A microcontroller
  /// reads those through a pointer to whole groups, which its longest loads and farthest offsets need.
  bool has_aligned_groups(int load) const;
  bool is_half(int load) const {
    return stage.formula[load].type == Type::Float32 && buffer_of(load).type == Type::UInt16;
  }

  /// The most positions that one call covers.
  int64_t extent(int axis) const;
  bool has_fixed_extent(int axis) const;
  bool is_guarded(int axis) const;
  /// Whether each guard follows at most one output axis, forwards, and one window axis.
  bool has_simple_guards() const;
  /// Whether the values of `part` can be vectors along `axis`.
  bool can_vectorize(Part part, int axis) const;
  /// Whether every access of `part` that moves along `axis` can stop after a number of lanes given at run
  /// time.
  bool can_mask(Part part, int axis) const;
  /// Whether the load is of a constant that may be copied into any order.
  bool can_repack(int load) const;
  /// Whether the load is of a few integers along the innermost window axis, which unrolling makes literals.
  bool is_short_list(int load) const;

  /// Of moving `count` elements that lie `stride` apart to or from one vector.
  static double access_cost(const Dim& stride, int64_t count, bool stores);
  double load_cost(int load, int axis, int64_t count) const;
  /// Of the arithmetic in `part`, for one vector.
  double compute_cost(Part part) const;
  /// The same for the values that vary along `axis`.
  double compute_cost(Part part, int axis) const;
  /// Of the epilogue and the store, for one vector of `count` positions along `axis`, which may be -1.
  double epilogue_cost(int axis, int64_t count) const;

  /// Such as "depthwise", for reports.
  std::string_view kind() const;

 private:
  std::vector<std::vector<bool>> varies_;
  std::vector<bool> in_terms_, in_epilogue_;
  std::vector<int> use_counts_;
};

}  // namespace onnx2cpp::kernel
