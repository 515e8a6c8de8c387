// Operators that run subgraphs.
#include <algorithm>

#include "compiler/import/bounds.h"
#include "compiler/import/branches.h"
#include "compiler/import/ops/loops.h"
#include "compiler/import/ops/sequence_loops.h"

namespace onnx2cpp::importer {
namespace {

/// Inputs [first, end).
TypedValues typed_inputs(const Call& call, int first, int end) {
  TypedValues inputs;
  for (int i = first; i < end; ++i) inputs.push_back(call.typed_input(i));
  return inputs;
}

/// Splits a body's results into `carried` values and those to stack.
LoopTrip to_trip(const TypedValues& results, int carried) {
  if (length(results) < carried) fail("its body has too few outputs");
  if (std::ranges::any_of(results, &TypedValue::is_container)) fail("its body must give tensors");
  return {{}, {results.begin(), results.begin() + carried}, {results.begin() + carried, results.end()}};
}

TypedValues if_operator(const Call& call) {
  if (call.typed_input(0).is_container()) fail("its condition must be a tensor");
  const auto branch = [&](std::string_view name) {
    return [&, name] {
      TypedValues results = call.subgraph(name, {});
      if (length(results) != call.output_count())
        fail("its {} has {} outputs, and it has {}", name, results.size(), call.output_count());
      return results;
    };
  };
  return if_else(call.scalar(0), branch("then_branch"), branch("else_branch"));
}

/// Sets how many trips a Loop has room for. Returns its trip count, if each trip has to compare with that.
Value limit_trips(const Call& call, int first_stacked, LoopStart& start) {
  constexpr int64_t kEndless = std::numeric_limits<int32_t>::max();
  const Value count = call.has_input(0) ? elements_of(call.scalar(0))[0] : Value();
  const std::optional<Dim> known = count ? known_dim(count) : std::nullopt;
  // PyTorch writes `while` as a count of 2^63 - 1, which a 32-bit CPU could not count to.
  int64_t most = count ? std::min(upper_bound(count).value_or(kEndless), kEndless) : kEndless;
  std::optional<int> stacked;
  for (int output = call.output_count() - 1; output >= first_stacked; --output) {
    if (call.has_output(output)) stacked = output;
    const std::optional<int64_t> bound = given_bound(call, output, 0, -1);
    if (!bound || most <= *bound) continue;
    most = *bound;
    start.must_stop = true;
  }
  if (most == kEndless && stacked) fail_as_unbounded(call, *stacked, {0});
  start.must_stop = start.must_stop || most == kEndless;
  if (known && !start.must_stop) {
    start.most_trips = max(*known, 0);
    return {};
  }
  start.most_trips = most;
  return count;
}

TypedValues loop(const Call& call) {
  const int carried = std::max(call.input_count() - 2, 0);
  LoopStart start{.carried = typed_inputs(call, 2, call.input_count()), .outputs = axis_range(0, carried)};
  const Value count = limit_trips(call, carried, start);
  // A loop with a count and no condition ignores its body's.
  const bool conditional = call.has_input(1) || !call.has_input(0);
  const Value yes = call.builder->constant(Scalar::from_int(Type::Bool, 1));
  const auto may_start = [&](const Dim& trip, Value condition) {
    condition = reshape(cast(condition, Type::Bool), {});
    return count ? condition & (dim_value(*call.builder, trip) < count) : condition;
  };
  start.running = may_start(0, call.has_input(1) ? call.scalar(1) : yes);
  return run_loop(call, start, [&](const Dim& counter, const TypedValues& values) {
    const TypedValue number = {dim_value(*call.builder, counter), ElementType::Int64};
    const TypedValues results = call.subgraph("body", join({number, {yes, ElementType::Bool}}, values));
    if (results.empty()) fail("its body has too few outputs");
    LoopTrip trip = to_trip({results.begin() + 1, results.end()}, carried);
    trip.running = may_start(counter + 1, conditional ? results[0].value : yes);
    // What the node omits has no bound, so it gets no room.
    for (int i = 0; i < length(trip.stacked); ++i) {
      Value& x = trip.stacked[i].value;
      if (!call.has_output(carried + i)) x = full(*call.builder, {x.type()}, {0});
    }
    return trip;
  });
}

int64_t entry_or_zero(const std::vector<int64_t>& list, int position) {
  return position < length(list) ? list[position] : 0;
}

/// `inputs` are the initial states, then the tensors to scan.
TypedValues scan_over(const Call& call, TypedValues inputs) {
  if (call.count("num_scan_inputs") > length(inputs)) fail("it has fewer inputs than num_scan_inputs");
  const int states = length(inputs) - static_cast<int>(call.count("num_scan_inputs"));
  const std::vector<int64_t> directions =
      call.integers(call.opset < 9 ? "directions" : "scan_input_directions");
  Dim steps;
  for (int i = 0; states + i < length(inputs); ++i) {
    Value& x = inputs[states + i].value;
    x = move_axis(x, normalize_axis(entry_or_zero(call.integers("scan_input_axes"), i), x.rank()), 0);
    if (entry_or_zero(directions, i) != 0) x = flip(x, 0);
    steps =
        i == 0 ? x.dim(0) : call.builder->require_equal(steps, x.dim(0), "the length of the scanned inputs");
  }
  const LoopStart start{.most_trips = steps,
                        .carried = {inputs.begin(), inputs.begin() + states},
                        .outputs = axis_range(0, states)};
  TypedValues results = run_loop(call, start, [&](const Dim& counter, TypedValues arguments) {
    for (int i = states; i < length(inputs); ++i)
      arguments.push_back({pick(inputs[i].value, 0, counter), inputs[i].type});
    return to_trip(call.subgraph("body", arguments), states);
  });
  for (int i = 0; states + i < length(results); ++i) {
    Value& y = results[states + i].value;
    if (entry_or_zero(call.integers("scan_output_directions"), i) != 0) y = flip(y, 0);
    y = move_axis(y, 0, normalize_axis(entry_or_zero(call.integers("scan_output_axes"), i), y.rank()));
  }
  return results;
}

TypedValues scan(const Call& call) {
  if (call.opset >= 9) return scan_over(call, typed_inputs(call, 0, call.input_count()));
  // Opset 8 has sequence_lens first, and a batch axis on everything else.
  const Dim batch = call.input(1).dim(0);
  const int64_t states = call.input_count() - 1 - call.count("num_scan_inputs");
  const Dim longest = call.input(call.input_count() - 1).dim(1);
  return run_loop(call, {batch}, [&](const Dim& item, const TypedValues&) {
    const Dim steps = call.has_input(0) ? call.builder->bind(pick(reshape(call.input(0), {batch}), 0, item),
                                                             0, longest.max())
                                        : longest;
    call.builder->require_at_most(steps, longest, "a sequence's length");
    TypedValues inputs = typed_inputs(call, 1, call.input_count());
    for (int i = 0; i < length(inputs); ++i) {
      Value& x = inputs[i].value;
      call.builder->require_equal(x.dim(0), batch, "the batch size");
      x = pick(x, 0, item);
      if (i < states) continue;
      call.builder->require_equal(x.dim(0), longest, "the length of the scanned inputs");
      x = slice(x, 0, 0, steps);
    }
    TypedValues results = scan_over(call, inputs);
    for (int64_t i = states; i < length(results); ++i)
      results[i].value = pad_to(results[i].value, join({longest}, extents_of(results[i].value, 1)));
    return LoopTrip{.stacked = results};
  });
}

}  // namespace

Operators control_flow_operators() {
  return {
      {.name = "If", .lower = if_operator, .takes = Takes::Anything},
      {.name = "Loop",
       .lower = [](const Call& call) { return loop_with_containers(call, loop); },
       .limits = "carried values must keep their ranks, and a sequence's elements one shape, unless the loop "
                 "is short enough to unroll",
       .takes = Takes::Anything},
      {"Scan", scan},
      {.name = "SequenceMap", .lower = sequence_map, .takes = Takes::Anything},
  };
}

}  // namespace onnx2cpp::importer
