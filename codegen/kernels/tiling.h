// How a stage becomes loops and registers. Planners choose a Tiling, and `loop_nest.h` emits any of them.
#pragma once

#include <algorithm>
#include <bit>
#include <optional>
#include <string>
#include <vector>

#include "compiler/ir/schedule.h"

namespace onnx2cpp::kernel {

struct Tiling {
  struct Loop {
    int axis = 0;
    int64_t step = 1;
  };
  struct Reuse {
    int axis = 0;
    int64_t tiles = 1;
    bool stops = false;  ///< Whether further tiles repeat the last one's part, rather than start again.
  };

  /// The general path: scalar loops in the order of the stage's axes, which are right for any stage.
  explicit Tiling(const ir::Stage& stage) : tile(stage.rank(), 1) {
    for (int i = 0; i < stage.output_rank; ++i) loops.push_back({i, 1});
    for (int i = stage.output_rank; i < stage.rank(); ++i) window_order.push_back(i);
  }

  /// For each axis, the positions that one pass through the innermost code covers.
  std::vector<int64_t> tile;
  /// Over the output axes, outermost first. An axis may have an outer loop over blocks; its last loop
  /// steps by its tile.
  std::vector<Loop> loops;
  std::vector<int> window_order;

  /// The tiled output axis that varies fastest within a tile, or -1. It is the lane axis if there is one.
  int column_axis = -1;
  int lanes = 1;
  int min_lanes = 1;
  /// The output axis along which results form vectors, or -1.
  int lane_axis = -1;
  /// The window axis along which the reduction's vectors run instead, or -1. Their lanes are combined last.
  int sum_axis = -1;
  /// The terms of one result that a vector holds. Where that is less than `lanes`, it holds those of several
  /// columns: the weights are packed so, and the data is repeated.
  int sum_lanes = 1;
  /// Whether one instruction adds all of a vector's products to a scalar, so that no lanes are left to
  /// combine.
  bool sums_to_scalars = false;
  /// Operands that are contiguous along this axis are loaded along it and transposed in registers.
  int transposed_axis = -1;
  /// The results along this axis are zipped in registers, which makes their stores contiguous.
  int interleaved_axis = -1;
  /// Operands that would be broadcast are loaded as vectors along this window axis, and used lane by lane.
  int by_lane_axis = -1;
  /// Two neighbours along this axis share their sums' vectors, which one matrix instruction adds to.
  int paired_axis = -1;
  /// Whether each weight of a depthwise panel fills a word, as its lane's byte among zeros. A dot product
  /// with a word of four channels then multiplies each by its own weight, and nothing is widened.
  bool spreads_weights = false;
  /// Whether the tile is so large that constants must be loaded anew for it. Compilers would keep them in
  /// registers that the sums need.
  bool reloads_constants = false;
  /// Whether a remainder that is known only at run time is one masked vector, or a loop of single elements.
  bool masks_remainder = false;
  /// Separate accumulators for each result, which hide the latency of combining.
  int chains = 1;
  /// Whether terms go in the order of their data, so that a sliding window loads each element once.
  bool slides = false;
  /// Constants that are stored as one panel for each tile of the column axis, by position in the formula.
  std::vector<int> panels;
  /// If given, the tiles that use a panel in turn. Each prefetches a part of the next one.
  std::optional<std::vector<Reuse>> panel_reuse;
  /// Whether a tile prefetches what its epilogue touches before it starts to sum.
  bool prefetches_epilogue = false;
  /// Whether tiles at the borders may be copies that leave out the padding, rather than single positions.
  bool peels_borders = true;
  /// Whether loops that step by one position also keep their borders apart.
  bool splits_rows = false;
  /// The position of the loop whose trips `tasks` tasks share, or -1.
  int shared_loop = -1;
  int tasks = 1;

  bool groups_columns() const { return sum_axis >= 0 && sum_lanes < lanes; }
  int columns_per_sum() const { return lanes / sum_lanes; }

  /// The narrowest vector that serves `count` positions.
  int lanes_for(int64_t count) const {
    if (count == 1) return 1;
    return static_cast<int>(std::clamp<int64_t>(
        static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(count))), min_lanes, lanes));
  }

  void set_tile(int axis, int64_t positions) {
    tile[axis] = positions;
    for (Loop& loop : loops) {
      if (loop.axis == axis) loop.step = positions;
    }
  }
};

}  // namespace onnx2cpp::kernel
