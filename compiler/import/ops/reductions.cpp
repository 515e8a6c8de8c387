// Reductions over whole axes, and the Softmax family.
#include <algorithm>

#include "compiler/import/ops/common.h"

namespace onnx2cpp::importer {
namespace {

using Axes = std::vector<int>;
using Reducer = Value (*)(Value x, const Axes& axes, bool keep_dims);

Value apply_reducer(const Call& call, Reducer reducer, Value x) {
  std::vector<int64_t> given = call.ints_from(1, "axes");
  // Runtimes take an axis that is listed twice as listed once.
  for (int64_t& axis : given) axis = normalize_axis(axis, x.rank());
  std::ranges::sort(given);
  given.erase(std::ranges::unique(given).begin(), given.end());
  const Axes axes =
      given.empty() && call.flag("noop_with_empty_axes") ? Axes() : axes_or_all(given, x.rank());
  return reducer(x, axes, call.flag("keepdims"));
}

Lowering reduction(Reducer reducer) {
  return [reducer](const Call& call) { return apply_reducer(call, reducer, call.input(0)); };
}

/// A reduction that takes integers through Float64.
Lowering real_reduction(Reducer reducer) {
  return [reducer](const Call& call) {
    const Value x = call.input(0);
    return cast(apply_reducer(call, reducer, is_float(x.type()) ? x : cast(x, Type::Float64)), x.type());
  };
}

Value greatest(Value x, const Axes& axes, bool keep_dims) {
  return reduce(x.type() == Type::Bool ? Op::Or : Op::Max, x, axes, keep_dims);
}

Value least(Value x, const Axes& axes, bool keep_dims) {
  return reduce(x.type() == Type::Bool ? Op::And : Op::Min, x, axes, keep_dims);
}

Value log_sum_exp(Value x, const Axes& axes, bool keep_dims) {
  const Value peak = greatest(x, axes, true);
  const Value shift = select(abs(peak) < kInfinity, peak, 0);
  const Value total = log(sum(exp(x - shift), axes, keep_dims));
  return total + reshape(shift, total.shape());
}

Value product(Value x, const Axes& axes, bool keep_dims) { return reduce(Op::Mul, x, axes, keep_dims); }

/// The first or last position of the extreme along `axis`. A NaN counts as the extreme, as in NumPy.
Value extreme_position(Op extreme, Value x, int axis, bool last, bool keep_dims) {
  const Dim extent = x.dim(axis);
  if (element_count(x.shape()) != 0) x.builder->require_at_most(1, extent, "the extent of the searched axis");
  Value matches = equal(x, reduce(extreme, x, {axis}, true));
  if (is_float(x.type())) matches = matches | is_nan(x);
  const Value positions = along_axis(iota(*x.builder, extent, position_type(extent)), axis, x.rank());
  const Value candidates = select(matches, positions, last ? 0 : extent.max());
  return cast(reduce(last ? Op::Max : Op::Min, candidates, {axis}, keep_dims), Type::Int64);
}

Lowering arg_extreme(Op extreme) {
  return [extreme](const Call& call) {
    const Value x = call.input(0);
    const int axis = normalize_axis(call.integer("axis"), x.rank());
    return extreme_position(extreme, x, axis, call.flag("select_last_index"), call.flag("keepdims"));
  };
}

Value softmax(Value x, int axis) {
  const Value powers = exp(x - greatest(x, {axis}, true));
  return powers * (1 / sum(powers, {axis}, true));
}

Value log_softmax(Value x, int axis) {
  const Value shifted = x - greatest(x, {axis}, true);
  return shifted - log(sum(exp(shifted), {axis}, true));
}

Value hardmax(Value x, int axis) {
  const Value positions = along_axis(x.builder->index(x.dim(axis)), axis, x.rank());
  return cast(equal(positions, extreme_position(Op::Max, x, axis, false, true)), x.type());
}

/// Before opset 13, these treat all axes from `axis` on as one.
Lowering softmax_like(Value (*function)(Value x, int axis)) {
  return [function](const Call& call) {
    const Value x = call.input(0);
    const int axis = normalize_axis(call.integer("axis"), x.rank());
    if (call.opset >= 13 || element_count(extents_of(x, axis + 1)) == 1) return function(x, axis);
    const Value rows = reshape(x, join(extents_of(x, 0, axis), {element_count(extents_of(x, axis))}));
    return reshape(function(rows, axis), x.shape());
  };
}

}  // namespace

Operators reduction_operators() {
  return {
      {"ArgMax", arg_extreme(Op::Max)},
      {"ArgMin", arg_extreme(Op::Min)},
      {"Hardmax", softmax_like(hardmax)},
      {"LogSoftmax", softmax_like(log_softmax)},
      {"ReduceL1", reduction([](Value x, const Axes& axes, bool keep) { return sum(abs(x), axes, keep); })},
      {"ReduceL2",
       real_reduction([](Value x, const Axes& axes, bool keep) { return sqrt(sum(x * x, axes, keep)); })},
      {"ReduceLogSum",
       real_reduction([](Value x, const Axes& axes, bool keep) { return log(sum(x, axes, keep)); })},
      {"ReduceLogSumExp", real_reduction(log_sum_exp)},
      {"ReduceMax", reduction(greatest)},
      {"ReduceMean", reduction(mean)},
      {"ReduceMin", reduction(least)},
      {"ReduceProd", reduction(product)},
      {"ReduceSum", reduction(sum)},
      {"ReduceSumSquare",
       reduction([](Value x, const Axes& axes, bool keep) { return sum(x * x, axes, keep); })},
      {"Softmax", softmax_like(softmax)},
  };
}

}  // namespace onnx2cpp::importer
