#include "codegen/kernels/block_emitter.h"

#include <algorithm>
#include <utility>

#include "codegen/kernels/lanes.h"
#include "codegen/kernels/linear_map.h"

namespace onnx2cpp::kernel {
namespace {

class BlockWriter {
 public:
  BlockWriter(Builder& builder, const StageFacts& facts, const Tiling& tiling, FormulaEmitter& formula,
              const std::vector<Span>& box)
      : builder_(builder), stage_(facts.stage), formula_(formula), corner_{std::vector<Dim>(stage_.rank())} {
    for (const ir::Factor& factor : stage_.factors) maps_.emplace_back(factor.matrix);
    for (int axis = 0; axis < stage_.output_rank; ++axis) corner_.position[axis] = box[axis].begin;
    const Dim count = tiling.lane_axis < 0 ? 1 : box[tiling.lane_axis].count;
    if (count == 1) return;
    corner_.lane_axis = tiling.lane_axis;
    corner_.lanes = count.is_constant() ? tiling.lanes_for(count.value()) : tiling.lanes;
    corner_.count = count;
  }

  /// A block that touches no border runs without tests.
  void emit() {
    Point far = corner_;
    for (const ir::Factor& factor : stage_.factors) {
      for (const int axis : {factor.output_axis, factor.window_axis})
        far.position[axis] = stage_.space[axis] - 1;
    }
    Value inside;
    for (const auto* guards : {&stage_.guards, &stage_.crops}) {
      for (const Point* point : {&corner_, &far}) inside = holds(*guards, *point, inside);
    }
    const auto write = [&](bool tests) {
      tests_ = tests;
      lines_.clear();
      store(corner_, 0);
    };
    if (inside) {
      builder_.branch(inside, [&] { write(false); }, [&] { write(true); });
    } else {
      write(false);
    }
  }

 private:
  /// `all`, and the guards at the point. Null stands for true.
  Value holds(const std::vector<ir::Guard>& guards, const Point& point, Value all = {}) {
    const auto require = [&](Value test) { all = all ? all & test : test; };
    for (const ir::Guard& guard : guards) {
      const Dim coordinate = guard.coordinate.at(point.position);
      if (!always_at_most(0, coordinate)) require(builder_.index(coordinate) >= 0);
      if (always_less(coordinate, guard.limit)) continue;
      const Value index = builder_.index(coordinate);
      require(index < builder_.index(guard.limit));
    }
    return all;
  }

  Value term(Point point) {
    const auto load = [&] {
      return to_lanes(formula_.emit(stage_.formula[stage_.reduction()].operands[0], point), point.lanes);
    };
    const Value valid = tests_ ? holds(stage_.guards, point) : Value();
    if (!valid) return load();
    const Value padded = builder_.variable("padded", builder_.literal(number(Type::Float32, point.lanes), 0));
    builder_.branch(valid, [&] { builder_.assign(padded, load()); });
    return padded;
  }

  /// The value after the factors from `level` on. The point has their rows, and the other factors' columns.
  Value transformed(Point point, size_t level) {
    if (level == maps_.size()) return term(point);
    const ir::Factor& factor = stage_.factors[level];
    const int64_t row = std::exchange(point.position[factor.output_axis], 0).value();
    std::vector<int64_t> key{static_cast<int64_t>(level)};
    for (const ir::Factor& each : stage_.factors)
      key.push_back((point.position[each.output_axis] + point.position[each.window_axis]).value());
    if (!lines_.contains(key)) {
      Values columns;
      for (int64_t column = 0; column < stage_.space[factor.window_axis].value(); ++column) {
        point.position[factor.window_axis] = column;
        columns.push_back(transformed(point, level + 1));
      }
      lines_[key] = maps_[level](columns);
    }
    return lines_[key][row];
  }

  /// The first factor is applied last, so its rows vary fastest, and leave their registers at once.
  void store(Point point, size_t done) {
    if (done < maps_.size()) {
      const int axis = stage_.factors[maps_.size() - 1 - done].output_axis;
      for (int64_t row = 0; row < stage_.space[axis].value(); ++row) {
        point.position[axis] = row;
        store(point, done + 1);
      }
      return;
    }
    if (!maps_.empty()) point.values[stage_.reduction()] = transformed(point, 0);
    if (const Value kept = tests_ ? holds(stage_.crops, point) : Value()) {
      builder_.branch(kept, [&] { formula_.store_result(point); });
    } else {
      formula_.store_result(point);
    }
  }

  Builder& builder_;
  const ir::Stage& stage_;
  FormulaEmitter& formula_;
  Point corner_;
  std::vector<LinearMap> maps_;
  std::map<std::vector<int64_t>, Values> lines_;
  bool tests_ = false;
};

}  // namespace

void emit_block(Builder& builder, const StageFacts& facts, const Tiling& tiling, FormulaEmitter& formula,
                const std::vector<Span>& box) {
  BlockWriter(builder, facts, tiling, formula, box).emit();
}

}  // namespace onnx2cpp::kernel
