// A loop with sequences takes the first of these forms that suits it:
// 1. A sequence that is only appended to is a stacked output.
// 2. A loop with a small, constant number of trips is unrolled.
// 3. A sequence is carried as a stack that grows.
// 4. A loop with a small bound on its trips is unrolled.
#include "compiler/import/ops/sequence_loops.h"

#include <algorithm>
#include <utility>

#include "compiler/import/bounds.h"
#include "compiler/import/branches.h"
#include "compiler/import/messages.h"

namespace onnx2cpp::importer {
namespace {

constexpr int64_t kMostUnrolledTrips = 128;
/// Each trip that may not run is an If inside that of the trip before it.
constexpr int kMostUncertainTrips = 32;
/// Before the carried values, a Loop and its body take a count and a condition, and the body gives a
/// condition.
constexpr int kFirstInput = 2;
constexpr int kFirstOutput = 1;

/// Only unrolling can help.
struct Ragged : ModelError {
  Ragged() : ModelError("the tensors in a sequence or an optional change their shape from trip to trip") {}
};

/// The body has shown what shape an empty container's tensors have, and is to be built again.
struct ShapeFound : std::exception {};

bool has_local_extent(Value x) {
  return std::ranges::any_of(x.shape(), [&](const Dim& extent) { return x.builder->is_local(extent); });
}

int carried_count(const Call& call) { return std::max(call.input_count() - kFirstInput, 0); }

TypedValues run_body(const Call& call, const TypedValues& arguments) {
  TypedValues results = call.subgraph("body", arguments);
  if (length(results) < kFirstOutput + carried_count(call)) fail("its body has too few outputs");
  if (!results[0].value || std::any_of(results.begin() + kFirstOutput + carried_count(call), results.end(),
                                       std::mem_fn(&TypedValue::is_container))) {
    fail("its body's condition and scan outputs must be tensors");
  }
  return results;
}

/// Rewrites the Loop into one that carries only tensors. Each container keeps its place among them, and
/// the optionals' presences follow. What is appended follows the scan outputs.
class RolledLoop {
 public:
  RolledLoop(const Call& call, bool only_appends) : call_(call), builder_(*call.builder) {
    for (int i = 0; i < carried_count(call); ++i) {
      const TypedValue& first = call.typed_input(kFirstInput + i);
      variables_.push_back({first, first.value, only_appends && first.sequence && !first.presence});
      if (!first.sequence || (variables_.back().appended && first.sequence->length == 0)) continue;
      if (!is_uniform(first) && first.sequence->length != 0) throw Ragged();
      if (is_uniform(first)) variables_.back().tensor = stack_rows(first);
    }
  }

  TypedValues run(const TensorLoop& tensor_loop) {
    while (true) {
      try {
        NodeDef node = *call_.node;
        return read_results(tensor_loop(rewrite(node)));
      } catch (const ShapeFound&) {
        for (Variable& each : variables_) {
          if (!each.tensor && each.found_shape)
            each.tensor = full(builder_, {compute_type(each.first.type)}, *each.found_shape);
        }
      }
    }
  }

 private:
  struct Variable {
    TypedValue first;
    Value tensor;  ///< The first value, or its rows. Null while it is empty and its shape unknown.
    bool appended = false;
    std::optional<Shape> found_shape;
    bool stays_optional = true;

    bool is_carried() const { return tensor && !appended; }
  };

  TypedValue unused() const { return {dim_value(builder_, 0), ElementType::Int64}; }
  TypedValue number(const Dim& dim) const { return {dim_value(builder_, dim), ElementType::Int64}; }

  Call rewrite(NodeDef& node) {
    Call plain = call_;
    plain.node = &node;
    plain.subgraph = [this](std::string_view, const TypedValues& arguments) { return trip(arguments); };
    node.outputs.resize(std::max(node.outputs.size(), variables_.size()));
    int carried = length(variables_);
    for (int i = 0; i < length(variables_); ++i) {
      const Variable& each = variables_[i];
      plain.arguments[kFirstInput + i].typed =
          each.is_carried() ? TypedValue{each.tensor, each.first.type} : unused();
      if (each.appended) node.outputs.push_back(std::exchange(node.outputs[i], ""));
      if (!each.first.presence) continue;
      plain.arguments.push_back({number(*each.first.presence)});
      node.inputs.emplace_back();
      node.outputs.insert(node.outputs.begin() + carried++, "");
    }
    return plain;
  }

  /// Replaces the tensors that stand for the variables, from `first` on, by the variables' values.
  TypedValues unpack(TypedValues values, int first) const {
    const auto presence = [&] { return values.begin() + first + length(variables_); };
    for (int i = 0; i < length(variables_); ++i) {
      const Variable& each = variables_[i];
      TypedValue& value = values[first + i];
      if (!each.is_carried()) value = each.first;
      if (each.is_carried() && each.first.sequence) value = make_stack(value.type, value.value);
      if (!each.first.presence) continue;
      if (each.is_carried()) value.presence = builder_.bind(presence()->value, 0, 1);
      values.erase(presence());
    }
    return values;
  }

  TypedValues trip(const TypedValues& packed) {
    TypedValues arguments = unpack(packed, kFirstInput);
    for (int i = 0; i < length(variables_); ++i) {
      if (variables_[i].appended)
        arguments[kFirstInput + i].sequence =
            std::make_shared<Sequence>(Sequence{.unseen_start = &variables_[i]});
    }
    TypedValues results = run_body(call_, arguments);
    // The body's scan outputs that the node does not list have no place.
    results.resize(
        std::min<size_t>(results.size(), kFirstOutput + std::max(call_.output_count(), length(variables_))));
    int carried = kFirstOutput + length(variables_);
    for (int i = 0; i < length(variables_); ++i) {
      Variable& each = variables_[i];
      const TypedValue next = results[kFirstOutput + i];
      results[kFirstOutput + i] = each.appended ? unused() : pack(each, next, packed[kFirstInput + i]);
      if (each.appended) results.push_back(appended_rows(each, next));
      each.stays_optional = next.presence.has_value();
      if (each.first.presence) results.insert(results.begin() + carried++, number(next.presence.value_or(1)));
    }
    return results;
  }

  /// The tensor that stands for `next` in the following trip. `current` did so in this one.
  TypedValue pack(Variable& variable, const TypedValue& next, const TypedValue& current) const {
    if (next.presence && !variable.first.presence) fail("a carried value becomes an optional");
    if (next.presence == 0) return current;
    if (variable.first.presence != 0 && !next.sequence != !variable.first.sequence)
      fail("a carried value changes between a tensor and a sequence");
    if (next.sequence && sequence_of(next).length == 0) {
      if (!variable.tensor && variable.first.presence == 0) throw Ragged();
      return variable.tensor ? TypedValue{slice(current.value, 0, 0, 0), current.type} : current;
    }
    if (next.sequence && !is_uniform(next)) throw Ragged();
    const Value tensor = next.sequence ? stack_rows(next) : next.value;
    if (variable.tensor) return {tensor, next.type};
    if (has_local_extent(next.sequence ? slice(tensor, 0, 0, 0) : tensor)) throw Ragged();
    variable.found_shape = next.sequence ? join({Dim(0)}, extents_of(tensor, 1)) : tensor.shape();
    variable.first.type = next.type;
    if (next.sequence) variable.first.sequence = make_list(next.type, {}).sequence;
    throw ShapeFound();
  }

  /// What one trip appended, along a first axis.
  static TypedValue appended_rows(const Variable& variable, const TypedValue& next) {
    if (!next.sequence || next.sequence->unseen_start != &variable || next.presence)
      fail("its body does not only append to a sequence");
    const TypedValue added = make_list(next.type, next.sequence->elements);
    if (!is_uniform(added) || has_local_extent(added.sequence->elements[0])) throw Ragged();
    return {stack_rows(added), next.type};
  }

  TypedValues read_results(const TypedValues& packed) const {
    TypedValues results = unpack(packed, 0);
    for (int i = length(variables_) - 1; i >= 0; --i) {
      const Variable& each = variables_[i];
      if (!each.stays_optional) results[i] = optional_element(results[i], builder_);
      if (!each.appended) continue;
      const TypedValue stacked = results.back();
      results.pop_back();
      if (!call_.has_output(i)) continue;
      const Shape shape = extents_of(stacked.value, 2);
      const Value rows = reshape(stacked.value, join({stacked.value.dim(0) * stacked.value.dim(1)}, shape));
      if (each.tensor && extents_of(each.tensor, 1) != shape) throw Ragged();
      results[i] = make_stack(stacked.type, each.tensor ? ir::concat({each.tensor, rows}, 0) : rows);
    }
    return results;
  }

  const Call& call_;
  ir::Builder& builder_;
  std::vector<Variable> variables_;
};

class UnrolledLoop {
 public:
  UnrolledLoop(const Call& call, int64_t most_trips)
      : call_(call),
        builder_(*call.builder),
        most_trips_(most_trips),
        stays_optional_(carried_count(call), true) {}

  TypedValues run() {
    // Each scan output is collected in a sequence, after the carried values.
    const int carried = carried_count(call_);
    TypedValues values(std::max(call_.output_count(), carried), make_list(ElementType::Float32, {}));
    for (int i = 0; i < carried; ++i) values[i] = call_.typed_input(kFirstInput + i);
    values = trips_from(0, call_.has_input(1) ? call_.scalar(1) : yes(), values);
    for (int i = 0; i < length(values); ++i) {
      if (i < carried && !stays_optional_[i]) values[i] = optional_element(values[i], builder_);
      if (i >= carried && call_.has_output(i)) values[i] = {stack_rows(values[i]), values[i].type};
    }
    return values;
  }

 private:
  Value yes() const { return builder_.constant(Scalar::from_int(Type::Bool, 1)); }

  TypedValues trips_from(int64_t trip, Value running, const TypedValues& values) {
    if (trip >= most_trips_) return values;
    // A loop with a count and no condition ignores its body's.
    Value starts = dim_value(builder_, trip) < cast(call_.scalar(0), Type::Int64);
    if (call_.has_input(1)) starts = starts & reshape(cast(running, Type::Bool), {});
    if (!uniform_value(*starts.node) && ++uncertain_trips_ > kMostUncertainTrips) {
      fail("it has to be unrolled, but more than {} of its trips depend on data; give it fewer trips",
           kMostUncertainTrips);
    }
    return if_else(starts, [&] { return run_trip(trip, values); }, [&] { return values; });
  }

  TypedValues run_trip(int64_t trip, TypedValues values) {
    const int carried = carried_count(call_);
    const TypedValues counters = {{dim_value(builder_, trip), ElementType::Int64},
                                  {yes(), ElementType::Bool}};
    const TypedValues results = run_body(call_, join(counters, {values.begin(), values.begin() + carried}));
    if (length(results) < kFirstOutput + length(values)) fail("its body has too few outputs");
    for (int i = 0; i < length(values); ++i) {
      TypedValue next = results[kFirstOutput + i];
      if (i >= carried) {
        next = make_list(next.type,
                         call_.has_output(i) ? join(values[i].sequence->elements, {next.value}) : Values());
      } else if (values[i].presence && !next.presence) {
        stays_optional_[i] = false;
        next.presence = 1;
      }
      values[i] = next;
    }
    return trips_from(trip + 1, results[0].value, values);
  }

  const Call& call_;
  ir::Builder& builder_;
  int64_t most_trips_;
  int uncertain_trips_ = 0;
  std::vector<bool> stays_optional_;
};

/// Unset if `lower` finds that the model does not suit it.
std::optional<TypedValues> attempt(const Branch& lower) {
  try {
    return lower();
  } catch (const ModelError&) {
    return std::nullopt;
  }
}

TypedValues map_stacks(const Call& call, const Dim& count) {
  TypedValues results;
  const Values stacked = call.builder->loop(count, {}, [&](const Dim& position, const Values&) {
    TypedValues arguments;
    for (const Binding& each : call.arguments) {
      const TypedValue& x = each.typed;
      arguments.push_back(x.sequence ? TypedValue{pick(x.sequence->rows, 0, position), x.type} : x);
    }
    results = call.subgraph("body", arguments);
    if (std::ranges::any_of(results, &TypedValue::is_container)) fail("its body must give tensors");
    return ir::Trip{{}, Results(results).values};
  });
  for (int i = 0; i < length(results); ++i) results[i] = make_stack(results[i].type, stacked[i]);
  return results;
}

TypedValues map_lists(const Call& call, const Dim& count) {
  std::vector<Values> inputs;
  int64_t capacity = count.max();
  for (const Binding& each : call.arguments) {
    inputs.push_back(each.typed.sequence ? list_elements(each.typed) : Values());
    if (each.typed.sequence) capacity = std::min<int64_t>(capacity, length(inputs.back()));
  }
  TypedValues results(call.output_count(), make_list(call.typed_input(0).type, {}));
  for (int64_t position = 0; position < capacity; ++position) {
    TypedValues arguments;
    for (int i = 0; i < call.input_count(); ++i) {
      const TypedValue& x = call.typed_input(i);
      arguments.push_back(x.sequence ? TypedValue{inputs[i][position], x.type} : x);
    }
    const Value exists = dim_value(*call.builder, is_less(position, count), Type::Bool);
    const TypedValues mapped = only_if(exists, [&] { return call.subgraph("body", arguments); });
    require_count(mapped.size(), results.size(), "its body's outputs");
    for (int i = 0; i < length(results); ++i) {
      if (mapped[i].is_container()) fail("its body must give tensors");
      results[i] = make_list(mapped[i].type, join(results[i].sequence->elements, {mapped[i].value}));
    }
  }
  for (TypedValue& each : results) each = make_list(each.type, each.sequence->elements, count);
  return results;
}

}  // namespace

TypedValues loop_with_containers(const Call& call, const TensorLoop& tensor_loop) {
  for (int i = 0; i < kFirstInput; ++i) {
    if (call.has_input(i) && call.typed_input(i).is_container())
      fail("its count and condition must be tensors");
  }
  const Value count = call.has_input(0) ? call.scalar(0) : Value();
  const int64_t most_trips = count ? upper_bound(count).value_or(kLargestCapacity) : kLargestCapacity;
  const auto unrolled = [&] { return UnrolledLoop(call, most_trips).run(); };
  const auto rolled = [&](bool only_appends) { return RolledLoop(call, only_appends).run(tensor_loop); };
  const bool is_short = most_trips <= kMostUnrolledTrips;

  if (std::ranges::any_of(call.arguments,
                          [](const Binding& each) { return each.typed.sequence != nullptr; })) {
    if (auto results = attempt([&] { return rolled(true); })) return *results;
    if (is_short && known_array(count)) {
      if (auto results = attempt(unrolled)) return *results;
    }
  }
  if (is_short) {
    auto results = attempt([&] { return rolled(false); });
    return results ? *results : unrolled();
  }
  try {
    return rolled(false);
  } catch (const Ragged& ragged) {
    with_place(std::string(ragged.what()) + ", so it has to be unrolled", [&] {
      if (count) call.dim(0);
      fail("that needs a fixed trip count of at most {}, or a bound of {}; give the model smaller dimensions",
           kMostUnrolledTrips, kMostUncertainTrips);
    });
    throw;
  }
}

TypedValues sequence_map(const Call& call) {
  Dim count = sequence_of(call.typed_input(0)).length;
  bool all_stacks = true;
  for (const Binding& each : call.arguments) {
    if (!each.typed.sequence) continue;
    count =
        call.builder->require_equal(count, sequence_of(each.typed).length, "the lengths of its sequences");
    all_stacks = all_stacks && each.typed.sequence->rows;
  }
  const std::optional<TypedValues> stacks =
      all_stacks ? attempt([&] { return map_stacks(call, count); }) : std::nullopt;
  return stacks ? *stacks : map_lists(call, count);
}

}  // namespace onnx2cpp::importer
