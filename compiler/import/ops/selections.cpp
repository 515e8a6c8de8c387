// Operators that choose elements by their values, so that the result's extent may depend on data.
#include "compiler/import/bounds.h"
#include "compiler/import/ops/gathers.h"
#include "compiler/import/ops/ordering.h"

namespace onnx2cpp::importer {
namespace {

Value flattened(Value x) { return reshape(x, {element_count(x.shape())}); }

Value non_zero(const Call& call) {
  const Value x = call.input(0);
  Value rest = true_positions(flattened(cast(x, Type::Bool)));
  if (x.rank() == 0) return full(*call.builder, {Type::Int64}, {0, rest.dim(0)});
  Values rows(x.rank());
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    const Value outer = rest / extent_like(rest, x.dim(axis));
    const Value coordinate = axis == 0 ? rest : rest - outer * extent_like(rest, x.dim(axis));
    rows[axis] = unsqueeze(cast(coordinate, Type::Int64), 0);
    rest = outer;
  }
  return concat(rows, 0);
}

Value compress(const Call& call) {
  const Value x = call.has("axis") ? call.input(0) : flattened(call.input(0));
  const int axis = normalize_axis(call.integer("axis", 0), x.rank());
  const Value condition = cast(call.input(1), Type::Bool);
  require_rank(condition, 1, "the condition");
  return take(x, true_positions(slice(condition, 0, 0, min(condition.dim(0), x.dim(axis)))), axis);
}

Values top_k(const Call& call) {
  const int axis = normalize_axis(call.integer("axis"), call.input(0).rank());
  const Value x = move_axis(call.input(0), axis, -1);
  const int64_t most =
      std::min(x.dim(-1).max(), given_bound(call, 0, axis, x.rank()).value_or(x.dim(-1).max()));
  const Dim count =
      call.opset < 10 ? call.count("k") : to_extent(call, {1}, elements_of(call.scalar(1))[0], most);
  call.builder->require_at_most(count, x.dim(-1), "k");
  const Value positions =
      least_positions(call.integer("largest", 1) != 0 ? ~sort_keys(x) : sort_keys(x), count);
  return {move_axis(take_along(x, positions, x.rank() - 1), -1, axis),
          move_axis(cast(positions, Type::Int64), -1, axis)};
}

/// The order that sorts the rows of a matrix: a stable sort by each column, from the last to the first.
Value sorted_rows(Value keys) {
  ir::Builder& builder = *keys.builder;
  const Dim rows = keys.dim(0);
  const Value unsorted = iota(builder, rows, position_type(rows * 2));
  return builder.loop(keys.dim(1), {unsorted}, [&](const Dim& step, const Values& order) {
    const Value column = take(pick(keys, 1, keys.dim(1) - 1 - step), order[0], 0);
    return ir::Trip{{take(order[0], least_positions(column, rows), 0)}, {}};
  })[0];
}

/// result[positions[i]] = values[i], where `positions` is a permutation.
Value unsort(Value values, Value positions) {
  const Value zeros = full(*values.builder, {values.type()}, values.shape());
  return values.builder->scatter(zeros, values, {Affine()}, {0}, {positions});
}

Values unique(const Call& call) {
  ir::Builder& builder = *call.builder;
  const Value x = call.has("axis") ? call.input(0) : flattened(call.input(0));
  const int axis = normalize_axis(call.integer("axis", 0), x.rank());
  const Value items = move_axis(x, axis, 0);
  const Dim count = items.dim(0);
  const Value keys = reshape(sort_keys(items), {count, element_count(extents_of(items, 1))});
  const Value order = sorted_rows(keys);

  // Equal items now lie in runs.
  const Value place = iota(builder, count, order.type());
  const Value differs = ~equal(take(keys, order, 0), take(keys, take(order, place - 1, 0), 0));
  const Value starts_run = equal(place, 0) | reduce(Op::Or, differs, {1}, false);
  const Value starts = true_positions(starts_run);
  const Dim runs = starts.dim(0);
  const Value ends = slice(pad(starts, 0, 0, 1, extent_like(starts, count)), 0, 1, runs);
  Value firsts = take(order, starts, 0);
  Value sizes = ends - starts;
  Value run_of = builder.prefix(Op::Add, cast(starts_run, order.type()), 0) - 1;
  if (call.integer("sorted", 1) == 0) {
    const Value appearance = least_positions(firsts, runs);
    firsts = take(firsts, appearance, 0);
    sizes = take(sizes, appearance, 0);
    run_of = take(unsort(iota(builder, runs, order.type()), appearance), run_of, 0);
  }
  return {take(x, firsts, axis), cast(firsts, Type::Int64), cast(unsort(run_of, order), Type::Int64),
          cast(sizes, Type::Int64)};
}

/// The lower and upper edges of boxes along two axes, as vectors.
struct Boxes {
  std::array<Value, 2> low;
  std::array<Value, 2> high;

  Boxes at(Value positions) const {
    return {{take(low[0], positions, 0), take(low[1], positions, 0)},
            {take(high[0], positions, 0), take(high[1], positions, 0)}};
  }
  Value area() const { return (high[0] - low[0]) * (high[1] - low[1]); }
};

Boxes read_boxes(Value rows, bool centred) {
  Boxes boxes;
  for (const int i : {0, 1}) {
    const Value first = pick(rows, 1, i);
    const Value second = pick(rows, 1, i + 2);
    boxes.low[i] = centred ? first - second * 0.5 : minimum(first, second);
    boxes.high[i] = centred ? first + second * 0.5 : maximum(first, second);
  }
  return boxes;
}

/// Whether the intersection over the union is more than `threshold`.
Value overlaps(const Boxes& a, const Boxes& b, Value threshold) {
  const auto shared = [&](int i) {
    return maximum(minimum(a.high[i], b.high[i]) - maximum(a.low[i], b.low[i]), 0);
  };
  const Value intersection = shared(0) * shared(1);
  return intersection / (a.area() + b.area() - intersection) > threshold;
}

/// Takes the best box that is left and drops those that it overlaps, at most `limit` times.
Value suppress(const Boxes& boxes, Value scores, Value threshold, const Dim& limit) {
  ir::Builder& builder = *scores.builder;
  const Value positions = iota(builder, scores.dim(0), position_type(scores.dim(0)));
  const Value keys = ~sort_keys(scores);
  const Value dropped = builder.constant(identity_of(Op::Min, keys.type()));
  const auto state = [&](Value left) {
    const Value best = reduce(Op::Min, left, {0}, false);
    return Values{best < dropped, best, left};
  };
  const Values results = builder.loop_while(limit, state(keys), [&](const Dim&, const Values& now) {
    const Value chosen =
        reduce(Op::Min, select(equal(now[2], now[1]), positions, scores.dim(0).max()), {0}, false);
    const Value goes = equal(positions, chosen) | overlaps(boxes, boxes.at(chosen), threshold);
    return ir::Trip{state(select(goes, dropped, now[2])), {chosen}};
  });
  return results.back();
}

Value non_max_suppression(const Call& call) {
  ir::Builder& builder = *call.builder;
  const Value boxes = call.input(0);
  const Value scores = call.input(1);
  require_rank(boxes, 3, "boxes");
  require_rank(scores, 3, "scores");
  builder.require_equal(boxes.dim(2), 4, "the last extent of boxes");
  builder.require_equal(boxes.dim(0), scores.dim(0), "the batch size");
  const Dim count = builder.require_equal(boxes.dim(1), scores.dim(2), "the number of boxes");
  const Dim classes = scores.dim(1);
  const Dim limit =
      call.has_input(2)
          ? to_extent(call, {2}, elements_of(clip(call.scalar(2), 0, count.max()))[0], count.max())
          : 0;
  const Dim lists = scores.dim(0) * classes;
  if (limit == 0 || lists == 0) return full(builder, {Type::Int64}, {0, 3});
  const Value threshold = call.has_input(3) ? call.scalar(3) : scalar_like(boxes, 0);
  const Type type = position_type(element_count(scores.shape()));

  // Each class of each image yields a padded list of boxes, and its length.
  const Value all_scores = reshape(crop_to(scores, {scores.dim(0), classes, count}), {lists, count});
  const Values found = builder.loop(lists, {}, [&](const Dim& list, const Values&) {
    const Value own = pick(all_scores, 0, list);
    const Value candidates =
        call.has_input(4) ? true_positions(own > call.scalar(4)) : iota(builder, count, type);
    const Boxes all = read_boxes(pick(boxes, 0, floor_div(list, classes)), call.flag("center_point_box"));
    const Value chosen = suppress(all.at(candidates), take(own, candidates, 0), threshold, limit);
    return ir::Trip{
        {}, {pad_to(take(candidates, chosen, 0), {limit.max()}), dim_value(builder, chosen.dim(0), type)}};
  });

  const Value ends = builder.prefix(Op::Add, found[1], 0);
  const int64_t most = (lists * limit).max();
  const Dim total =
      builder.bind(sum(found[1], {0}, false), 0, std::min(most, given_bound(call, 0, 0, 2).value_or(most)));
  const Value row = iota(builder, total, type);
  const Value list = sum(cast(ends <= unsqueeze(row, 1), type), {1}, false);
  const Value box =
      builder.gather(found[0], IndexMap(2), {0, 1}, {list, row - take(ends - found[1], list, 0)});
  Values columns = {list / extent_like(list, classes), list % extent_like(list, classes), box};
  for (Value& column : columns) column = unsqueeze(cast(column, Type::Int64), 1);
  return concat(columns, 1);
}

}  // namespace

Operators selection_operators() {
  return {
      {"Compress", compress}, {"NonMaxSuppression", non_max_suppression},
      {"NonZero", non_zero},  {"TopK", top_k},
      {"Unique", unique},
  };
}

}  // namespace onnx2cpp::importer
