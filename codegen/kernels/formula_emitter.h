#pragma once

#include <map>
#include <vector>

#include "codegen/ir/builder.h"
#include "codegen/kernels/stage_facts.h"
#include "codegen/kernels/tiling.h"
#include "codegen/kernels/weights.h"

namespace onnx2cpp::kernel {

/// How a kernel reaches one location: element `base` of the buffer is at `pointer`.
struct Memory {
  Value pointer;
  Dim base;
};

/// The positions along one axis that the code being emitted covers.
struct Span {
  Dim begin;
  Dim count = 1;
};

/// One position of a tile, or one vector of them.
struct Point {
  std::vector<Dim> position;
  int lane_axis = -1;
  int lanes = 1;
  Dim count = 1;                ///< The lanes that are in use.
  std::map<int, Value> values;  ///< Those of the formula that are known here.
};

/// Emits the values of a stage's formula at single points. The loops around them are not its concern.
class FormulaEmitter {
 public:
  /// `memory` has an entry for each load, and for -1, the result. `box` is kept current by the caller.
  FormulaEmitter(Builder& builder, const StageFacts& facts, const Tiling& tiling,
                 std::map<int, Memory> memory, const std::vector<Span>& box);

  /// A scalar if the value is the same in all the point's lanes.
  Value emit(int value, Point& point);
  /// It may hold the result back, to store it with the next ones. `finish_stores` ends that.
  void store_result(Point& point);
  void finish_stores();
  /// The factors of a dot product, where the tiling spreads its weights.
  Values spread_factors(int data, int weights, const Point& point);
  /// The first or second pair of the four Int16 that a load of a dual multiplication stands for.
  Value load_pair(int value, const Point& point, int which);
  /// Stores the results at the point, for all of the tiling's interleaved axis.
  void store_interleaved(const Point& point);
  /// Asks for the part of the next panel that goes with the current tile and terms.
  void prefetch_weights();
  void prefetch_epilogue(const Point& point);
  /// True in the lanes that the point uses.
  Value lanes_in_use(const Point& point);

 private:
  Value compute(int value, Point& point);
  Value coordinate(const ir::Expression& expression, const Point& point, bool varies);
  Value load(int value, Point& point);
  Value load_indexed(int value, Point& point, const Dim& address);
  Value load_transposed(int value, const Point& point);
  void load_neighbour(int value, const Point& point);
  bool hold_codes(Point& point);
  Value stored_form(int value, Point& point);
  Dim address(int value, const ir::Location& location, std::span<const Dim> position) const;
  Dim element_at(int value, std::span<const Dim> position) const;
  bool needs_own_pointer(int value) const;
  /// A pointer, and the element from there, that a load reads at a position, its lookups aside.
  std::pair<Value, Dim> reach(int value, std::span<const Dim> position);
  Dim as_dim(Value lookup, const ir::Buffer& buffer);
  Value lane_numbers(int lanes);
  Value int32(const Dim& dim);

  Builder& builder_;
  const StageFacts& facts_;
  const Tiling& tiling_;
  std::map<int, Memory> memory_;
  const std::vector<Span>& box_;
  std::map<int, Panels> panels_;
  /// 8-bit results that lie side by side from `start` on, before they are clamped and given `zero_point`.
  struct {
    Values vectors;
    Dim start;
    int64_t zero_point = 0;
  } held_;
};

}  // namespace onnx2cpp::kernel
