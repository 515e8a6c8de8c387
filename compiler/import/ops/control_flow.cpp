// Operators that run subgraphs.
#include "compiler/import/ops/common.h"

namespace onnx2cpp::importer {
namespace {

/// Inputs [first, end).
TypedValues typed_inputs(const Call& call, int first, int end) {
  TypedValues inputs;
  for (int i = first; i < end; ++i) inputs.push_back(call.typed_input(i));
  return inputs;
}

Values values_of(const TypedValues& typed) { return Results(typed).values; }

/// `values` with the element types of the start of `like`.
TypedValues with_types(const Values& values, TypedValues like) {
  like.resize(values.size());
  for (int i = 0; i < length(values); ++i) like[i].value = values[i];
  return like;
}

/// Builder::loop with element types. `body` returns the next carried values, then those to stack.
TypedValues typed_loop(
    const Call& call, const Dim& trips, const TypedValues& initial,
    const std::function<TypedValues(const Dim& counter, const TypedValues& carried)>& body) {
  TypedValues yielded;
  const Values results =
      call.builder->loop(trips, values_of(initial), [&](const Dim& counter, const Values& carried) {
        yielded = body(counter, with_types(carried, initial));
        if (yielded.size() < initial.size()) fail("its body has too few outputs");
        const Values values = values_of(yielded);
        const auto first_stacked = values.begin() + length(initial);
        return ir::Trip{{values.begin(), first_stacked}, {first_stacked, values.end()}};
      });
  return with_types(results, yielded);
}

TypedValues if_operator(const Call& call) {
  TypedValues yielded;
  const auto branch = [&](std::string_view name) {
    return [&, name] {
      TypedValues results = call.subgraph(name, {});
      if (length(results) != call.output_count())
        fail("its {} has {} outputs, and it has {}", name, results.size(), call.output_count());
      yielded = std::move(results);
      return values_of(yielded);
    };
  };
  const Values results = call.builder->branch(call.scalar(0), branch("then_branch"), branch("else_branch"));
  return with_types(results, yielded);
}

bool is_always_true(Value condition) {
  const auto known = known_array(condition);
  return known && known->size() == 1 && known->at(0).as_int() != 0;
}

constexpr std::string_view kLoopLimits =
    "the number of trips must follow from constants and dimensions, and carried values must keep their "
    "shapes; "
    "not sequences or optionals";

TypedValues loop(const Call& call) {
  const auto refuse = [] {
    fail("a loop that ends on a condition is not supported; export it with a fixed trip count");
  };
  if (!call.has_input(0)) refuse();
  const bool conditional = call.has_input(1);
  const Dim trips = conditional && call.constant_scalar(1).as_int() == 0 ? 0 : max(call.dim(0), 0);
  const TypedValues initial = typed_inputs(call, 2, call.input_count());
  return typed_loop(call, trips, initial, [&](const Dim& counter, const TypedValues& carried) {
    const TypedValue number = {dim_value(*call.builder, counter), ElementType::Int64};
    const TypedValue running = {call.builder->constant(Scalar::from_int(Type::Bool, 1)), ElementType::Bool};
    const TypedValues results = call.subgraph("body", join({number, running}, carried));
    if (results.empty()) fail("its body has too few outputs");
    if (conditional && trips.max() > 1 && !is_always_true(results[0].value)) refuse();
    return TypedValues(results.begin() + 1, results.end());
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
  const TypedValues initial(inputs.begin(), inputs.begin() + states);
  TypedValues results = typed_loop(call, steps, initial, [&](const Dim& counter, TypedValues arguments) {
    for (int i = states; i < length(inputs); ++i)
      arguments.push_back({pick(inputs[i].value, 0, counter), inputs[i].type});
    return call.subgraph("body", arguments);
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
  if (call.has_input(0)) fail("sequence_lens is not supported; export the model for opset 9 or later");
  const Dim batch = call.input(1).dim(0);
  return typed_loop(call, batch, {}, [&](const Dim& item, const TypedValues&) {
    TypedValues inputs = typed_inputs(call, 1, call.input_count());
    for (TypedValue& each : inputs) {
      call.builder->require_equal(each.value.dim(0), batch, "the batch size");
      each.value = pick(each.value, 0, item);
    }
    return scan_over(call, inputs);
  });
}

}  // namespace

Operators control_flow_operators() {
  return {
      {"If", if_operator, "not sequences or optionals"},
      {"Loop", loop, kLoopLimits},
      {"Scan", scan, "not sequence_lens, which only opset 8 has"},
  };
}

}  // namespace onnx2cpp::importer
