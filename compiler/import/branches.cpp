// A region yields a fixed list of tensors, but how many a container has is known only once its branch has
// been built. So each branch gets an If of its own, whose other side yields zeros, and the two results are
// merged afterwards. That way no branch is built twice.
#include "compiler/import/branches.h"

#include <algorithm>

#include "compiler/ir/ops.h"

namespace onnx2cpp::importer {
namespace {

using ir::Value;
using ir::Values;

bool has_containers(const TypedValues& values) {
  return std::ranges::any_of(values, &TypedValue::is_container);
}

/// Replaces each tensor in `x`, and each number that describes it. The order is always the same.
TypedValue replace_parts(TypedValue x, const std::function<Value(Value)>& tensor,
                         const std::function<Dim(const Dim&)>& number) {
  if (x.presence) x.presence = number(*x.presence);
  if (x.value) x.value = tensor(x.value);
  if (!x.sequence) return x;
  Sequence sequence = sequence_of(x);
  if (sequence.rows) sequence.rows = tensor(sequence.rows);
  for (Value& element : sequence.elements) element = tensor(element);
  sequence.length = sequence.rows ? sequence.rows.dim(0) : number(sequence.length);
  x.sequence = std::make_shared<Sequence>(std::move(sequence));
  return x;
}

/// Takes the results of one branch out of its region, as plain tensors.
class Parcel {
 public:
  explicit Parcel(ir::Builder& builder) : builder_(&builder) {}

  bool is_packed() const { return layout_.has_value(); }

  Values pack(const TypedValues& results) {
    Values parts;
    const auto tensor = [&](Value x) {
      Shape shape = x.shape();
      for (Dim& extent : shape) extent = max(builder_->is_local(extent) ? extent.min() : extent, 0);
      blanks_.emplace_back(Scalar{x.type()}, shape);
      return parts.emplace_back(x);
    };
    const auto number = [&](const Dim& dim) {
      is_packed_number_.push_back(builder_->is_local(dim));
      if (!is_packed_number_.back()) return dim;
      blanks_.emplace_back(Scalar::from_int(Type::Int64, dim.min()), Shape());
      parts.push_back(dim_value(*builder_, dim));
      return dim;
    };
    for (const TypedValue& each : results) replace_parts(each, tensor, number);
    layout_ = results;
    return parts;
  }

  /// What the other side of the If yields.
  Values blanks() const {
    Values parts;
    for (const auto& [value, shape] : blanks_) parts.push_back(full(*builder_, value, shape));
    return parts;
  }

  TypedValues unpack(const Values& parts) const {
    auto part = parts.begin();
    auto is_packed = is_packed_number_.begin();
    const auto tensor = [&](Value) { return *part++; };
    const auto number = [&](const Dim& dim) {
      return *is_packed++ ? builder_->bind(*part++, dim.min(), dim.max()) : dim;
    };
    TypedValues results;
    for (const TypedValue& each : *layout_) results.push_back(replace_parts(each, tensor, number));
    return results;
  }

 private:
  ir::Builder* builder_;
  std::optional<TypedValues> layout_;  ///< Its tensors end with their region.
  std::vector<std::pair<Scalar, Shape>> blanks_;
  std::vector<bool> is_packed_number_;
};

/// Unset if `body` is invalid for these shapes, so that the run fails if `condition` holds.
std::optional<TypedValues> try_only_if(Value condition, const Branch& body) {
  Parcel parcel(*condition.builder);
  const Values parts = condition.builder->branch(
      condition, [&] { return parcel.pack(body()); }, [&] { return parcel.blanks(); });
  return parcel.is_packed() ? std::optional(parcel.unpack(parts)) : std::nullopt;
}

Dim choose_number(const Dim& condition, const Dim& if_true, const Dim& if_false) {
  return clamp(if_false + condition * (if_true - if_false), std::min(if_true.min(), if_false.min()),
               std::max(if_true.max(), if_false.max()));
}

TypedValue choose_sequence(const Dim& condition, const TypedValue& a, const TypedValue& b) {
  const Dim count = choose_number(condition, sequence_of(a).length, sequence_of(b).length);
  if (a.sequence->length == 0 || b.sequence->length == 0) {
    const TypedValue& longer = a.sequence->length == 0 ? b : a;
    const Value rows = longer.sequence->rows;
    return rows ? make_stack(longer.type, slice(rows, 0, 0, count))
                : make_list(longer.type, longer.sequence->elements, count);
  }
  if ((a.sequence->rows || b.sequence->rows) && is_uniform(a) && is_uniform(b))
    return make_stack(a.type, slice(choose(condition, stack_rows(a), stack_rows(b)), 0, 0, count));
  Values elements = list_elements(a);
  const Values others = list_elements(b);
  for (size_t i = 0; i < others.size(); ++i) {
    if (i == elements.size()) elements.push_back(others[i]);
    elements[i] = choose(condition, elements[i], others[i]);
  }
  return make_list(a.type, elements, count);
}

TypedValue choose_any(const Dim& condition, const TypedValue& a, const TypedValue& b) {
  TypedValue result = a.presence == 0 ? b : a;
  if (a.presence != 0 && b.presence != 0) {
    if (!a.sequence != !b.sequence) fail("its branches give values of different types");
    result = a.sequence ? choose_sequence(condition, a, b)
                        : TypedValue{choose(condition, a.value, b.value), a.type};
  }
  if (a.presence || b.presence)
    result.presence = choose_number(condition, a.presence.value_or(1), b.presence.value_or(1));
  return result;
}

}  // namespace

TypedValues if_else(Value condition, const Branch& if_true, const Branch& if_false) {
  ir::Builder& builder = *condition.builder;
  condition = reshape(cast(condition, Type::Bool), {});
  if (const std::optional<Scalar> known = uniform_value(*condition.node))
    return known->bits != 0 ? if_true() : if_false();

  Parcel parcel(builder);
  bool builds_both = true;  // Tensors need only one If.
  const auto first_side = [&] {
    const TypedValues results = if_true();
    builds_both = !has_containers(results);
    return parcel.pack(results);
  };
  const auto second_side = [&] {
    if (!builds_both) return parcel.blanks();
    const TypedValues results = if_false();
    if (!parcel.is_packed()) return parcel.pack(results);
    if (has_containers(results)) fail("its branches give values of different types");
    return Parcel(builder).pack(results);
  };
  TypedValues results = parcel.unpack(builder.branch(condition, first_side, second_side));
  const std::optional<TypedValues> others = builds_both ? std::nullopt : try_only_if(~condition, if_false);
  if (!others) return results;
  ensure(others->size() == results.size(), "branches give different numbers of results");
  const Dim chosen = builder.bind(condition, 0, 1);
  for (size_t i = 0; i < results.size(); ++i) results[i] = choose_any(chosen, results[i], (*others)[i]);
  return results;
}

TypedValues only_if(Value condition, const Branch& body) {
  if (uniform_value(*condition.node)) return body();
  std::optional<TypedValues> results = try_only_if(condition, body);
  return results ? std::move(*results) : body();  // The latter throws the reason.
}

Value choose(const Dim& condition, Value if_true, Value if_false) {
  if (condition == 1 || if_true.node == if_false.node) return if_true;
  if (condition == 0) return if_false;
  if (if_true.rank() != if_false.rank()) {
    fail(
        "only the run decides whether an element has the shape {} or {}, but a rank cannot vary; make the "
        "position or the condition a constant with --const",
        to_string(if_true.shape()), to_string(if_false.shape()));
  }
  ir::Builder& builder = *if_true.builder;
  return builder.branch(
      dim_value(builder, condition, Type::Bool), [&] { return Values{if_true}; },
      [&] { return Values{if_false}; })[0];
}

}  // namespace onnx2cpp::importer
