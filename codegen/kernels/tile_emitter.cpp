#include "codegen/kernels/tile_emitter.h"

#include <algorithm>
#include <set>
#include <utility>

#include "codegen/kernels/lanes.h"

namespace onnx2cpp::kernel {
namespace {

using ir::Expression;

class Tile {
 public:
  Tile(Builder& builder, const StageFacts& facts, const Tiling& tiling, FormulaEmitter& formula,
       Cursor& cursor)
      : builder_(builder),
        facts_(facts),
        stage_(facts.stage),
        tiling_(tiling),
        formula_(formula),
        cursor_(cursor),
        reduction_(stage_.reduction()) {}

  void emit() {
    std::vector<Point> results = points(tiling_.lane_axis);
    if (reduction_ < 0) {
      for (Point& point : results) {
        if (tiling_.interleaved_axis < 0 || point.lanes == 1) {
          formula_.store_result(point);
        } else if (point.position[tiling_.interleaved_axis] == 0) {
          formula_.store_interleaved(point);
        }
      }
      return;
    }
    const bool sums_lanes = tiling_.sum_axis >= 0 && !tiling_.sums_to_scalars;
    const int seeded = sums_lanes ? -1 : bias_addition();
    accumulated_ = sums_lanes ? points(-1) : results;
    for (Point& point : accumulated_) declare_accumulators(point, seeded);
    for (const Point& point : results) {
      if (tiling_.prefetches_epilogue && point.lanes > 1) formula_.prefetch_epilogue(point);
    }
    walk_window(0);

    auto next = accumulators_.begin();
    for (Point& point : results) {
      Values totals;
      const int64_t count = sums_lanes ? ceil_div(point.count, tiling_.columns_per_sum()).value() : 1;
      for (int64_t i = 0; i < count; ++i, ++next) {
        totals.push_back(next->front());
        for (size_t chain = 1; chain < next->size(); ++chain)
          totals.back() = combine(totals.back(), (*next)[chain]);
      }
      const Value total = sums_lanes ? combine_lanes(totals, point.lanes) : totals[0];
      const bool stays_in_range = reduction().op == onnx2cpp::Op::Min || reduction().op == onnx2cpp::Op::Max;
      point.values[seeded >= 0 ? seeded : reduction_] =
          stays_in_range ? total : wrap_lanes(total, reduction().type);
      formula_.store_result(point);
    }
  }

 private:
  const Expression& reduction() const { return stage_.formula[reduction_]; }
  Value combine(Value a, Value b) { return builder_.compute(to_kernel_op(reduction().op), {a, b}); }
  Value identity(int lanes) {
    return to_lanes(builder_.literal(identity_of(reduction().op, reduction().type)), lanes);
  }

  /// Replaces each point by those that lie `step` apart along `axis`, which are vectors of `lanes`.
  std::vector<Point> spread(const std::vector<Point>& points, int axis, int lanes = 1, int step = 0) const {
    if (step == 0) step = lanes;
    const Span& span = cursor_.box[axis];
    std::vector<Point> spread;
    for (const Point& point : points) {
      for (int64_t offset = 0; offset < (span.count.is_constant() ? span.count.value() : 1); offset += step) {
        Point& next = spread.emplace_back(point.position, point.lane_axis, point.lanes, point.count);
        next.position[axis] = span.begin + offset;
        if (lanes == 1) continue;
        next.lane_axis = axis;
        next.lanes = lanes;
        next.count = span.count.is_constant() ? min(span.count - offset, lanes) : span.count;
        if (step < lanes) next.count = lanes;
      }
    }
    return spread;
  }

  /// The tile's results, with the column axis varying fastest.
  std::vector<Point> points(int lane_axis) const {
    std::vector<Point> all{{std::vector<Dim>(stage_.rank())}};
    for (int axis = 0; axis < stage_.output_rank; ++axis) {
      if (axis != tiling_.column_axis) all = spread(all, axis, 1);
    }
    if (tiling_.column_axis < 0) return all;
    const Dim& count = cursor_.box[tiling_.column_axis].count;
    const bool whole_vectors = !count.is_constant() || (tiling_.sum_axis >= 0 && count != 1);
    if (lane_axis < 0)
      return spread(all, tiling_.column_axis, 1, tiling_.groups_columns() ? tiling_.columns_per_sum() : 1);
    return spread(all, lane_axis, whole_vectors ? tiling_.lanes : tiling_.lanes_for(count.value()));
  }

  /// The addition that a sum goes straight into, whose other operand can be the accumulator's first value.
  int bias_addition() const {
    if (reduction().op != onnx2cpp::Op::Add || facts_.use_count(reduction_) != 1) return -1;
    for (int i = reduction_ + 1; i < length(stage_.formula); ++i) {
      const Expression& value = stage_.formula[i];
      if (value.kind != Expression::Kind::Compute || value.op != onnx2cpp::Op::Add ||
          std::ranges::count(value.operands, reduction_) == 0)
        continue;
      // A residual could be far larger than the terms, and would cost them their low bits.
      const int other = value.operands[value.operands[0] == reduction_ ? 1 : 0];
      const bool is_bias = stage_.formula[other].kind == Expression::Kind::Load &&
                           facts_.buffer_of(other).kind == ir::Buffer::Kind::Constant;
      return is_bias ? i : -1;
    }
    return -1;
  }

  void declare_accumulators(Point& point, int seeded) {
    const int lanes = tiling_.sum_axis >= 0 && !tiling_.sums_to_scalars ? tiling_.lanes : point.lanes;
    Values& chains = accumulators_.emplace_back();
    for (int chain = 0; chain < tiling_.chains; ++chain) {
      Value first = identity(lanes);
      if (chain == 0 && seeded >= 0) {
        const std::vector<int>& operands = stage_.formula[seeded].operands;
        first = to_lanes(formula_.emit(operands[operands[0] == reduction_ ? 1 : 0], point), lanes);
      }
      chains.push_back(builder_.variable(reduction().op == onnx2cpp::Op::Add ? "sum" : "total", first));
    }
  }

  /// Lane i of the result combines the lanes of the i-th sum in `vectors`.
  Value combine_lanes(Values vectors, int result_lanes) {
    for (int done = 1; done < tiling_.sum_lanes; done *= 2) {
      Values halved;
      for (size_t i = 0; i < vectors.size(); i += 2) {
        const Values pair{vectors[i], vectors[std::min(i + 1, vectors.size() - 1)]};
        const Value evens = builder_.compute(Op::Evens, pair);
        halved.push_back(combine(evens, builder_.compute(Op::Odds, pair)));
      }
      vectors = halved;
    }
    return result_lanes == 1 ? builder_.convert(Op::Cast, builder_.extract(vectors[0], 0), reduction().type)
                             : vectors[0];
  }

  void walk_window(size_t level) {
    if (level == tiling_.window_order.size()) {
      add_terms();
      return;
    }
    const int axis = tiling_.window_order[level];
    const int lanes = axis == tiling_.sum_axis ? tiling_.sum_lanes : 1;
    const AxisWalk walk{builder_,
                        cursor_.box[axis],
                        level + 1 == tiling_.window_order.size() ? "k" : "tap",
                        [&] { walk_window(level + 1); },
                        lanes,
                        lanes > 1 && tiling_.masks_remainder};
    const std::vector<bool> settled = cursor_.settled;
    Dim begin;
    Dim end = stage_.space[axis];
    std::set<int64_t> cuts;
    for (int g = 0; g < length(stage_.guards); ++g) {
      const ir::Guard& guard = stage_.guards[g];
      if (settled[g] || !guard.coordinate.uses(axis) || !facts_.has_simple_guards()) continue;
      const auto range_at = [&](const Point& point) {
        return valid_range(guard.coordinate.at(point.position), guard.coordinate.stride(axis).value(),
                           guard.limit);
      };
      const auto range = range_at(accumulated_[0]);
      if (std::ranges::all_of(accumulated_, [&](const Point& point) { return range_at(point) == range; })) {
        begin = max(begin, range.first);
        end = min(end, range.second);
        cursor_.settled[g] = true;
      } else if (range.first.is_constant() && range.second.is_constant() && tiling_.tile[axis] == 1) {
        // The tile's results differ in their valid taps. Between two cuts, each has all or none.
        for (const Point& point : accumulated_)
          cuts.insert({range_at(point).first.value(), range_at(point).second.value()});
      }
    }
    const bool clipped = !(end - begin).is_constant() && end - begin != stage_.space[axis];
    for (const int64_t cut : cuts) {
      const Dim middle = clamp(cut, begin, end);
      walk.cover(begin, middle, 1);
      begin = middle;
    }
    walk.cover(begin, end, clipped ? lanes : tiling_.tile[axis]);
    cursor_.settled = settled;
  }

  struct Term {
    Point point;
    Value accumulator;
    std::pair<int64_t, int64_t> order;
  };

  void add_terms() {
    std::vector<Term> terms;
    for (size_t i = 0; i < accumulated_.size(); ++i) {
      std::vector<Point> taps{accumulated_[i]};
      for (const int axis : tiling_.window_order)
        taps = axis == tiling_.sum_axis ? spread(taps, axis, tiling_.lanes, tiling_.sum_lanes)
                                        : spread(taps, axis);
      for (int tap = 0; tap < length(taps); ++tap) {
        const auto order = tiling_.slides ? data_order(taps[tap]) : std::pair<int64_t, int64_t>(tap, 0);
        terms.push_back({taps[tap], accumulators_[i][tap % tiling_.chains], order});
      }
    }
    if (tiling_.panel_reuse) formula_.prefetch_weights();
    std::ranges::stable_sort(terms, {}, &Term::order);
    for (Term& term : terms) add_if_valid(term, 0);
  }

  /// Sorts by column, and within one by the address of the data. Data that columns share comes first instead.
  std::pair<int64_t, int64_t> data_order(const Point& point) const {
    std::vector<Dim> offset(stage_.rank());
    for (int axis = 0; axis < stage_.rank(); ++axis)
      offset[axis] = point.position[axis] - cursor_.box[axis].begin;
    int64_t address = 0;
    bool columns_share_data = true;
    for (const int load : facts_.loads(StageFacts::Part::Terms)) {
      const ir::Affine& affine = stage_.formula[load].location.address;
      if (facts_.buffer_of(load).kind == ir::Buffer::Kind::Constant) continue;
      address += (affine.at(offset) - affine.offset()).max();
      columns_share_data &= !facts_.varies(load, tiling_.column_axis);
    }
    const int64_t column = tiling_.column_axis < 0 ? 0 : offset[tiling_.column_axis].value();
    return columns_share_data ? std::pair(address, column) : std::pair(column, address);
  }

  void add_if_valid(Term& term, int g) {
    if (g == length(stage_.guards)) {
      add(term);
      return;
    }
    const Dim coordinate = stage_.guards[g].coordinate.at(term.point.position);
    const Dim& limit = stage_.guards[g].limit;
    if (cursor_.settled[g] || (always_at_most(0, coordinate) && always_less(coordinate, limit))) {
      add_if_valid(term, g + 1);
    } else if (!always_less(coordinate, 0) && !always_at_most(limit, coordinate)) {
      const Value index = builder_.index(coordinate);
      const Value started = index >= 0;
      builder_.branch(started & (index < builder_.index(limit)), [&] { add_if_valid(term, g + 1); });
    }
  }

  /// An unsigned byte in a lane has three zeros beside it, so a dot product multiplies just that one.
  bool multiplies_single_bytes() const {
    const auto widens = [&](int k, Type from) {
      const Expression& value = stage_.formula[reduction().operands[k]];
      return value.kind == Expression::Kind::Compute && value.op == onnx2cpp::Op::Cast &&
             stage_.formula[value.operands[0]].type == from;
    };
    return facts_.target.dot_product && facts_.target.unsigned_activations &&
           reduction().type == Type::Int32 && widens(0, Type::UInt8) && widens(1, Type::Int8);
  }

  void add(Term& term) {
    const Value total = term.accumulator;
    if (facts_.multiplies_bytes() && facts_.target.max_lanes == 1) {
      const Value weights = formula_.emit(reduction().operands[1], term.point);
      const Values data{formula_.load_pair(reduction().operands[0], term.point, 0),
                        formula_.load_pair(reduction().operands[0], term.point, 1)};
      for (const int which : {0, 1})
        builder_.assign(
            total, builder_.compute(Op::DualMultiplyAdd,
                                    {total, data[which], builder_.compute(Op::WidenPair, {weights}, which)}));
      return;
    }
    if (tiling_.sums_to_scalars) {
      const Value data = formula_.emit(reduction().operands[0], term.point);
      builder_.assign(total, builder_.add(Op::DotAll, total.type(),
                                          {total, data, formula_.emit(reduction().operands[1], term.point)}));
      return;
    }
    Values factors;
    for (const int operand : reduction().operands) {
      Value factor = to_lanes(formula_.emit(operand, term.point), total.lanes());
      const bool zeroed = stage_.formula[operand].kind == Expression::Kind::Load &&
                          reduction().op == onnx2cpp::Op::Add && tiling_.sum_axis >= 0 &&
                          !facts_.is_half(operand) && facts_.is_contiguous(operand, tiling_.sum_axis);
      if (tiling_.sum_axis >= 0 && term.point.count != total.lanes() && !zeroed) {
        factor = select(formula_.lanes_in_use(term.point), factor, identity(total.lanes()));
      }
      factors.push_back(factor);
    }
    if (factors.size() == 1) {
      builder_.assign(total, combine(total, factors[0]));
    } else if (facts_.multiplies_bytes() || (total.lanes() > 1 && multiplies_single_bytes())) {
      builder_.assign(total, builder_.compute(Op::Dot, {total, factors[0], factors[1]},
                                              facts_.target.unsigned_activations ? 0 : 1));
    } else {
      builder_.assign(total, is_float(reduction().type) ? fma(factors[0], factors[1], total)
                                                        : total + factors[0] * factors[1]);
    }
  }

  Builder& builder_;
  const StageFacts& facts_;
  const ir::Stage& stage_;
  const Tiling& tiling_;
  FormulaEmitter& formula_;
  Cursor& cursor_;
  int reduction_;
  std::vector<Point> accumulated_;
  std::vector<Values> accumulators_;  // For each of those points, one for each chain.
};

}  // namespace

void AxisWalk::piece(const Dim& begin, const Dim& count) const {
  const Span outer = std::exchange(span, {begin, count});
  body();
  span = outer;
}

void AxisWalk::cover(const Dim& begin, const Dim& end, int64_t step) const {
  if (always_at_most(end, begin)) return;
  if (step == 1 && tasks == 1) {
    builder.loop(counter, begin, end, [&](const Dim& position) { piece(position, 1); });
    return;
  }
  const Dim whole = floor_div(max(end - begin, 0), step);
  const Dim task = tasks == 1 ? Dim(0) : Dim::symbol(ir::kTask, 0, tasks - 1);
  const auto share_from = [&](const Dim& number) {
    return tasks == 1 ? whole * number
                      : min(floor_div(ceil_div(max(end - begin, 0), step) * number, tasks), whole);
  };
  builder.loop(counter, share_from(task), share_from(task + 1),
               [&](const Dim& trip) { piece(begin + trip * step, step); });
  const Dim done = begin + whole * step;
  const Dim rest = end - done;
  if (step == 1 || rest == 0) return;
  if (tasks > 1) {
    AxisWalk alone = *this;
    alone.tasks = 1;
    builder.branch(equal(builder.index(task), tasks - 1), [&] { alone.cover_remainder(done, end, step); });
  } else {
    cover_remainder(done, end, step);
  }
}

void AxisWalk::cover_remainder(const Dim& begin, const Dim& end, int64_t step) const {
  const Dim rest = end - begin;
  if (rest.is_constant()) {
    if (rest.value() > 0) piece(begin, rest);
  } else if (step > lanes) {
    cover(begin, end, lanes == 1 && step > 4 ? step / 2 : lanes);
  } else if (masks) {
    builder.branch(builder.index(rest) > 0, [&] { piece(begin, rest); });
  } else {
    cover(begin, end, 1);
  }
}

std::pair<Dim, Dim> valid_range(const Dim& coordinate_at_zero, int64_t stride, const Dim& limit) {
  if (stride < 0) return valid_range(limit - 1 - coordinate_at_zero, -stride, limit);
  return {ceil_div(-coordinate_at_zero, stride), ceil_div(limit - coordinate_at_zero, stride)};
}

void emit_tile(Builder& builder, const StageFacts& facts, const Tiling& tiling, FormulaEmitter& formula,
               Cursor& cursor) {
  Tile(builder, facts, tiling, formula, cursor).emit();
}

}  // namespace onnx2cpp::kernel
