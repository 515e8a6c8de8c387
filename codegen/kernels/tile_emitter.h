#pragma once

#include <functional>
#include <vector>

#include "codegen/kernels/formula_emitter.h"

namespace onnx2cpp::kernel {

/// Where the code that is being emitted stands in its stage.
struct Cursor {
  std::vector<Span> box;      ///< For each axis.
  std::vector<bool> settled;  ///< For each guard, whether the loops around have made it true.
};

/// Emits loops that cover [begin, end) of one axis in whole steps and then a remainder, calling `body`
/// with the cursor on each kind of piece. A remainder that is known only at run time goes in vectors
/// of `lanes`, and then as one more vector if `masks`, or else one position at a time.
struct AxisWalk {
  Builder& builder;
  Span& span;
  std::string counter;
  std::function<void()> body;
  int lanes = 1;
  bool masks = false;
  int tasks = 1;  ///< Each takes a share of the steps, and the last takes the remainder.

  void piece(const Dim& begin, const Dim& count) const;
  /// Emits `work` for only one of the tasks.
  void in_task(int number, const std::function<void()>& work) const;
  void cover(const Dim& begin, const Dim& end, int64_t step) const;
  void cover_remainder(const Dim& begin, const Dim& end, int64_t step) const;
};

/// The values of `coordinate_at_zero + stride * i` that lie in [0, limit), as a range of i.
std::pair<Dim, Dim> valid_range(const Dim& coordinate_at_zero, int64_t stride, const Dim& limit);

/// Emits the register tile at the cursor: its accumulators, the loops over the window, the epilogue and
/// the stores.
void emit_tile(Builder& builder, const StageFacts& facts, const Tiling& tiling, FormulaEmitter& formula,
               Cursor& cursor);

}  // namespace onnx2cpp::kernel
