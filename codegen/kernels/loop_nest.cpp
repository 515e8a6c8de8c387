#include "codegen/kernels/loop_nest.h"

#include <algorithm>

#include "codegen/kernels/block_emitter.h"
#include "codegen/kernels/tile_emitter.h"

namespace onnx2cpp::kernel {
namespace {

/// Each tile that touches the padding is a copy of the inner code, so their number is limited.
constexpr int64_t kMostBorderTiles = 4;

class LoopNest {
 public:
  LoopNest(Builder& builder, const StageFacts& facts, const Tiling& tiling, std::map<int, Memory> memory,
           std::vector<Span> box)
      : builder_(builder),
        facts_(facts),
        stage_(facts.stage),
        tiling_(tiling),
        cursor_{std::move(box), std::vector<bool>(stage_.guards.size())},
        formula_(builder, facts, tiling, std::move(memory), cursor_.box) {}

  void emit(size_t level) {
    if (level == tiling_.loops.size()) {
      if (facts_.has_blocks()) {
        emit_block(builder_, facts_, tiling_, formula_, cursor_.box);
      } else {
        emit_tile(builder_, facts_, tiling_, formula_, cursor_);
      }
      formula_.finish_stores();
      return;
    }
    const auto [axis, step] = tiling_.loops[level];
    const Dim begin = cursor_.box[axis].begin;
    const Dim end = begin + cursor_.box[axis].count;
    const bool has_lanes = axis == tiling_.lane_axis && tiling_.sum_axis < 0;
    const AxisWalk walk{builder_,
                        cursor_.box[axis],
                        counter_name(axis),
                        [&] { emit(level + 1); },
                        has_lanes ? tiling_.lanes : 1,
                        has_lanes && tiling_.masks_remainder,
                        static_cast<int>(level) == tiling_.shared_loop ? tiling_.tasks : 1};
    if (step != tiling_.tile[axis]) {
      cover_in_blocks(walk, begin, end, step, tiling_.tile[axis]);
    } else if ((step > 1 || tiling_.splits_rows) && facts_.is_guarded(axis)) {
      cover_with_borders(walk, axis, begin, end);
    } else {
      walk.cover(begin, end, step);
    }
  }

 private:
  std::string counter_name(int axis) const {
    if (axis == tiling_.column_axis) return "column";
    return tiling_.tile[axis] > 1 ? "pixel" : "row";
  }

  void cover_in_blocks(AxisWalk walk, const Dim& begin, const Dim& end, int64_t block, int64_t tile) {
    walk.counter = "block";
    if (tile > 1 && (end - begin).is_constant()) {
      walk.cover(begin, end, block);
      return;
    }
    builder_.loop(walk.counter, 0, ceil_div(end - begin, block), [&](const Dim& trip) {
      walk.piece(begin + trip * block, min(end - begin - trip * block, block));
    });
  }

  /// The interior, where the whole window is valid, runs with no guard on this axis.
  void cover_with_borders(const AxisWalk& walk, int axis, const Dim& begin, const Dim& end) {
    const int64_t step = tiling_.tile[axis];
    Dim low = begin;
    Dim high = end;
    bool is_fixed = begin.is_constant() && end.is_constant() && axis != tiling_.lane_axis;
    std::vector<bool> settled = cursor_.settled;
    for (int g = 0; g < length(stage_.guards); ++g) {
      const ir::Guard& guard = stage_.guards[g];
      if (!guard.coordinate.uses(axis)) continue;
      const ir::Affine window = guard.coordinate.with_stride(axis, 0);
      const int64_t stride = guard.coordinate.stride(axis).value();
      low = max(low, valid_range(window.lowest(stage_.space), stride, guard.limit).first);
      high = min(high, valid_range(window.highest(stage_.space), stride, guard.limit).second);
      is_fixed = is_fixed && window.is_static() && guard.limit.is_constant() &&
                 (tiling_.sum_axis < 0 || !window.uses(tiling_.sum_axis));
      settled[g] = true;
    }
    const auto cover_interior = [&](const Dim& from, const Dim& to) {
      std::swap(settled, cursor_.settled);
      walk.cover(from, to, step);
      std::swap(settled, cursor_.settled);
    };

    if (tiling_.peels_borders && is_fixed && low.is_constant() && high.is_constant()) {
      // Tiles keep their full size, and those at the borders leave out the terms that are padding.
      const Dim first = min(begin + ceil_div(low - begin, step) * step, end);
      const Dim last = high == end ? end : max(begin + floor_div(high - begin, step) * step, first);
      if ((ceil_div(first - begin, step) + ceil_div(end - last, step)).value() <= kMostBorderTiles) {
        const auto peel = [&](const Dim& from, const Dim& to, int task) {
          walk.in_task(task, [&] {
            for (int64_t at = from.value(); at < to.value(); at += step) walk.piece(at, min(to - at, step));
          });
        };
        peel(begin, first, 0);
        cover_interior(first, last);
        peel(last, end, walk.tasks - 1);
        return;
      }
    }
    low = min(low, end);
    high = max(high, low);
    walk.cover(begin, low, 1);
    cover_interior(low, high);
    walk.cover(high, end, 1);
  }

  Builder& builder_;
  const StageFacts& facts_;
  const ir::Stage& stage_;
  const Tiling& tiling_;
  Cursor cursor_;
  FormulaEmitter formula_;
};

}  // namespace

void emit_loop_nest(Builder& builder, const StageFacts& facts, const Tiling& tiling,
                    std::map<int, Memory> memory, std::vector<Span> box) {
  LoopNest(builder, facts, tiling, std::move(memory), std::move(box)).emit(0);
}

}  // namespace onnx2cpp::kernel
