#include "codegen/kernels/tile_emitter.h"

#include <algorithm>
#include <array>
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
    const int seeded = sums_lanes || facts_.multiplies_halves() ? -1 : bias_addition();
    accumulated_ = sums_lanes ? points(-1) : results;
    std::erase_if(accumulated_, [&](const Point& point) { return is_second_of_pair(point); });
    for (Point& point : accumulated_) declare_accumulators(point, seeded);
    for (const Point& point : results) {
      if (tiling_.prefetches_epilogue && point.lanes > 1) formula_.prefetch_epilogue(point);
    }
    walk_window(0);

    auto next = accumulators_.begin();
    auto pixel_start = next;
    for (Point& point : results) {
      if (tiling_.paired_axis >= 0 && offset_in_tile(point, tiling_.column_axis) == 0) {
        if (is_second_of_pair(point)) next = pixel_start;
        pixel_start = next;
      }
      Values totals;
      const int64_t count = sums_lanes ? ceil_div(point.count, tiling_.columns_per_sum()).value() : 1;
      for (int64_t i = 0; i < count; ++i, ++next) {
        totals.push_back(total_in(next->front()));
        for (size_t chain = 1; chain < next->size(); ++chain)
          totals.back() = combine(totals.back(), total_in((*next)[chain]));
      }
      const Value total = sums_lanes ? combine_lanes(totals, point) : totals[0];
      const bool stays_in_range = reduction().op == onnx2cpp::Op::Min || reduction().op == onnx2cpp::Op::Max;
      point.values[seeded >= 0 ? seeded : reduction_] =
          stays_in_range ? total : wrap_lanes(total, reduction().type);
      formula_.store_result(point);
    }
  }

 private:
  const Expression& reduction() const { return stage_.formula[reduction_]; }
  Value combine(Value a, Value b) { return builder_.compute(to_kernel_op(reduction().op), {a, b}); }
  Value total_in(Value accumulator) {
    return facts_.multiplies_halves()
               ? builder_.add(Op::SumFloat16, number(Type::Float32, accumulator.lanes()), {accumulator})
               : accumulator;
  }
  Value identity(int lanes) {
    if (facts_.multiplies_halves()) return builder_.literal(number(Type::Int32, lanes), 0);
    return to_lanes(builder_.literal(identity_of(reduction().op, reduction().type)), lanes);
  }

  int64_t offset_in_tile(const Point& point, int axis) const {
    return (point.position[axis] - cursor_.box[axis].begin).value();
  }
  bool is_second_of_pair(const Point& point) const {
    return tiling_.paired_axis >= 0 && offset_in_tile(point, tiling_.paired_axis) % 2 == 1;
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
        // Helium takes several instructions to mask a vector.
        const bool is_plain = reduction_ < 0 && tiling_.transposed_axis < 0 && tiling_.interleaved_axis < 0;
        if (next.count == 1 && is_plain && facts_.target.is_microcontroller()) next = {next.position};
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
  Value combine_lanes(Values vectors, const Point& point) {
    for (int done = 1; done < tiling_.sum_lanes; done *= 2) {
      Values halved;
      for (size_t i = 0; i < vectors.size(); i += 2) {
        const Values pair{vectors[i], vectors[std::min(i + 1, vectors.size() - 1)]};
        const Value first = builder_.compute(is_second_of_pair(point) ? Op::Odds : Op::Evens, pair);
        halved.push_back(tiling_.paired_axis >= 0 ? first : combine(first, builder_.compute(Op::Odds, pair)));
      }
      vectors = halved;
    }
    return point.lanes == 1 ? builder_.convert(Op::Cast, builder_.extract(vectors[0], 0), reduction().type)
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
    std::array<int64_t, 3> order;
  };

  void add_terms() {
    std::vector<Term> terms;
    for (size_t i = 0; i < accumulated_.size(); ++i) {
      std::vector<Point> taps{accumulated_[i]};
      for (const int axis : tiling_.window_order)
        taps = axis == tiling_.sum_axis ? spread(taps, axis, tiling_.lanes, tiling_.sum_lanes)
                                        : spread(taps, axis);
      for (int tap = 0; tap < length(taps); ++tap) {
        const auto order = tiling_.slides ? data_order(taps[tap]) : std::array<int64_t, 3>{tap};
        terms.push_back({taps[tap], accumulators_[i][tap % tiling_.chains], order});
      }
    }
    if (tiling_.panel_reuse) formula_.prefetch_weights();
    std::ranges::stable_sort(terms, {}, &Term::order);
    for (Term& term : terms) add_if_valid(term, 0);
  }

  /// Sorts by column, and within one by the address of the data. Data that columns share comes first instead.
  /// A microcontroller holds the weights of only one row of the window.
  std::array<int64_t, 3> data_order(const Point& point) const {
    std::vector<Dim> offset(stage_.rank());
    for (int axis = 0; axis < stage_.rank(); ++axis)
      offset[axis] = point.position[axis] - cursor_.box[axis].begin;
    int64_t address = 0;
    bool columns_share_data = true;
    for (const int load : facts_.loads(StageFacts::Part::Terms)) {
      const ir::Affine& affine = stage_.formula[load].location.address;
      if (facts_.buffer_of(load).kind == ir::Buffer::Kind::Constant) continue;
      address += (affine.at(offset) - affine.offset()).max();
      columns_share_data &= !facts_.varies(load, tiling_.column_axis) ||
                            (facts_.target.paired_loads && facts_.is_contraction());
    }
    const int64_t column = tiling_.column_axis < 0 ? 0 : offset[tiling_.column_axis].value();
    const bool has_rows = facts_.target.is_microcontroller() && tiling_.window_order.size() > 1;
    const int64_t row = has_rows ? offset[tiling_.window_order[0]].value() : 0;
    return columns_share_data ? std::array{row, address, column} : std::array{row, column, address};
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

  /// The last pixel of an odd number is paired with itself.
  void add_pair(Term& term) {
    Point second = term.point;
    const int axis = tiling_.paired_axis;
    if (always_less(offset_in_tile(second, axis) + 1, cursor_.box[axis].count)) second.position[axis] += 1;
    const Value weights = formula_.emit(reduction().operands[1], term.point);
    const Value first = formula_.emit(reduction().operands[0], term.point);
    builder_.assign(term.accumulator,
                    builder_.compute(Op::DotPairs, {term.accumulator, weights, first,
                                                    formula_.emit(reduction().operands[0], second)}));
  }

  void add(Term& term) {
    const Value total = term.accumulator;
    if (tiling_.paired_axis >= 0) return add_pair(term);
    const std::optional<std::pair<int, int>> bytes = facts_.single_bytes();
    if (bytes && tiling_.spreads_weights) {
      const Values factors = formula_.spread_factors(bytes->first, bytes->second, term.point);
      return builder_.assign(total, builder_.compute(Op::Dot, {total, factors[1], factors[0]}, 1));
    }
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
    } else if (facts_.multiplies_halves()) {
      builder_.assign(total, builder_.compute(Op::FmaFloat16, {total, factors[0], factors[1]}));
    } else if (facts_.multiplies_bytes() ||
               (total.lanes() > 1 && bytes && facts_.target.unsigned_activations)) {
      // An unsigned byte in a lane has three zeros beside it, so a dot product multiplies just that one.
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
  AxisWalk alone = *this;
  alone.tasks = 1;
  in_task(tasks - 1, [&] { alone.cover_remainder(done, end, step); });
}

void AxisWalk::in_task(int number, const std::function<void()>& work) const {
  if (tasks == 1) return work();
  builder.branch(equal(builder.index(Dim::symbol(ir::kTask, 0, tasks - 1)), number), work);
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
