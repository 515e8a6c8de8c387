// Operators on sequences and optionals.
#include <algorithm>

#include "compiler/import/branches.h"
#include "compiler/import/messages.h"
#include "compiler/import/ops/common.h"
#include "compiler/import/strings.h"

namespace onnx2cpp::importer {
namespace {

/// An axis that is cut by a run-time size has an element in a list for each of its positions.
constexpr int64_t kLongestRunTimeSplit = 64;

const TypedValue& tensor_input(const Call& call, int position) {
  const TypedValue& x = call.typed_input(position);
  if (x.is_container()) fail("its input {} must be a tensor", quote(call.node->inputs[position]));
  return x;
}

Value element_input(const Call& call, int position, ElementType type) {
  const TypedValue& x = tensor_input(call, position);
  if (x.type != type) fail("a sequence of {} cannot hold {}", name_of(type), name_of(x.type));
  return x.value;
}

/// A position in a sequence of `count` elements, from its start. It may be `last` at most.
Dim position_input(const Call& call, int position, const Dim& count, const Dim& last) {
  if (!is_integer(tensor_input(call, position).value.type())) fail("its position must be an integer");
  if (last.max() < 0) fail<ShapeError>("the sequence is empty");
  const Value given = cast(call.scalar(position), Type::Int64);
  const Value start = select(given < 0, given + extent_like(given, count), given);
  const auto known = known_dims(given);
  const Value from_start = known ? dim_value(*call.builder, from_end(known->front(), count)) : start;
  check_range(from_start, 0, last);
  return min(call.builder->bind(from_start, 0, last.max()), max(last, 0));
}

/// Whether changing the sequence at `position` is best done on a stack.
bool suits_stack(const TypedValue& sequence, const Dim& position) {
  return sequence_of(sequence).rows || (is_uniform(sequence) && !position.is_constant());
}

TypedValue sequence_construct(const Call& call) {
  const ElementType type = call.typed_input(0).type;
  Values elements;
  for (int i = 0; i < call.input_count(); ++i) elements.push_back(element_input(call, i, type));
  return make_list(type, elements);
}

TypedValue sequence_at(const Call& call) {
  const TypedValue& sequence = call.typed_input(0);
  const Dim count = sequence_of(sequence).length;
  const Dim position = position_input(call, 1, count, count - 1);
  if (suits_stack(sequence, position)) return {pick(stack_rows(sequence), 0, position), sequence.type};
  const Values& elements = sequence.sequence->elements;
  Value chosen = elements[position.max()];
  for (int64_t i = position.max() - 1; i >= position.min(); --i)
    chosen = choose(is_less(i, position), chosen, elements[i]);
  return {chosen, sequence.type};
}

TypedValue sequence_insert(const Call& call) {
  TypedValue sequence = call.typed_input(0);
  const bool is_empty = sequence.sequence && sequence.sequence->length == 0;
  // Exporters leave SequenceEmpty at its default type, whatever they then insert.
  if (is_empty) sequence.type = call.typed_input(1).type;
  const Value x = element_input(call, 1, sequence.type);
  if (!call.has_input(2) && sequence.sequence && sequence.sequence->unseen_start != nullptr) {
    Sequence longer = *sequence.sequence;
    longer.elements.push_back(x);
    longer.length += 1;
    return {.type = sequence.type, .sequence = std::make_shared<Sequence>(std::move(longer))};
  }
  const Dim count = sequence_of(sequence).length;
  const Dim position = call.has_input(2) ? position_input(call, 2, count, count) : count;
  if (suits_stack(sequence, position) && extents_of(stack_rows(sequence), 1) == x.shape()) {
    const Value rows = stack_rows(sequence);
    return make_stack(sequence.type, ir::concat({slice(rows, 0, 0, position), unsqueeze(x, 0),
                                                 slice(rows, 0, position, count - position)},
                                                0));
  }
  const Values old = list_elements(sequence);
  Values elements;
  for (int i = 0; i <= length(old); ++i) {
    const Value moved = i > 0 && position != count ? choose(is_less(position, i), old[i - 1], x) : x;
    elements.push_back(i < length(old) ? choose(is_less(i, position), old[i], moved) : moved);
  }
  return make_list(sequence.type, elements, count + 1);
}

TypedValue sequence_erase(const Call& call) {
  const TypedValue& sequence = call.typed_input(0);
  const Dim count = sequence_of(sequence).length;
  if (!call.has_input(1))
    call.builder->require_at_most(1, count, "the length of a sequence that is shortened");
  const Dim rest = max(count - 1, 0);
  const Dim position = call.has_input(1) ? position_input(call, 1, count, count - 1) : rest;
  if (suits_stack(sequence, position)) {
    const Value rows = stack_rows(sequence);
    return make_stack(
        sequence.type,
        ir::concat({slice(rows, 0, 0, position), slice(rows, 0, position + 1, rest - position)}, 0));
  }
  Values elements = list_elements(sequence);
  for (int i = 0; i + 1 < length(elements) && position != rest; ++i)
    elements[i] = choose(is_less(i, position), elements[i], elements[i + 1]);
  return make_list(sequence.type, elements, rest);
}

TypedValue split_by_sizes(const Call& call, Value x, int axis) {
  const Value sizes = call.input(1);
  require_rank(sizes, 1, "split");
  const Dim extent = x.dim(axis);
  Values parts;
  Dim start = 0;
  for (int64_t i = 0; i < fixed(sizes.dim(0), "the number of parts"); ++i) {
    const Dim size = call.builder->bind(pick(sizes, 0, i), 0, extent.max());
    call.builder->require_at_most(start + size, extent, "the sum of the parts' sizes");
    parts.push_back(slice(x, axis, start, size));
    start += size;
  }
  call.builder->require_equal(start, extent, "the sum of the parts' sizes");
  return make_list(call.typed_input(0).type, parts);
}

/// Each part has `size`, except that the last has what is left.
TypedValue split_evenly(ElementType type, Value x, int axis, const Dim& size) {
  const Dim extent = x.dim(axis);
  if (const std::optional<Dim> count = exact_div(extent, size))
    return make_stack(type, move_axis(split_axis(x, axis, {*count, size}), axis, 0));
  const Dim count = ceil_div(extent, size);
  require_list_fits(count.max());
  Values parts;
  for (int64_t i = 0; i < count.max(); ++i) {
    const Dim start = min(size * i, extent);
    parts.push_back(slice(x, axis, start, clamp(extent - size * i, 0, size)));
  }
  return make_list(type, parts, count);
}

TypedValue split_to_sequence(const Call& call) {
  const TypedValue& x = tensor_input(call, 0);
  const int axis = normalize_axis(call.integer("axis"), length(onnx_shape(x)));
  const Value split = call.has_input(1) ? tensor_input(call, 1).value : dim_value(*call.builder, 1);
  if (split.rank() > 0) return split_by_sizes(call, x.value, axis);
  // The specification ignores keepdims beside any split, but PyTorch writes unbind with a split of 1.
  if (!call.flag("keepdims") && (!call.has_input(1) || call.constant_scalar(1).as_int() == 1))
    return make_stack(x.type, move_axis(x.value, axis, 0));
  const int64_t longest = std::max<int64_t>(x.value.dim(axis).max(), 1);
  if (call.has_input(1) && longest > kLongestRunTimeSplit) call.dim(1);  // It must be known.
  return split_evenly(x.type, x.value, axis, call.builder->bind(minimum(split, longest), 1, longest));
}

Value concat_list(const TypedValue& sequence, int64_t given_axis) {
  Values parts = sequence.sequence->elements;
  const int axis = normalize_axis(given_axis, length(onnx_shape({parts[0], sequence.type})));
  if (sequence.type == ElementType::String) parts = equally_wide(parts);
  Shape shape = parts[0].shape();
  for (int i = 0; i < length(parts); ++i) {
    const Dim exists = is_less(i, sequence.sequence->length);
    shape[axis] = parts[i].dim(axis);
    parts[i] = slice(conform(parts[i], shape, exists), axis, 0, shape[axis] * exists);
  }
  return concat(parts, axis);
}

TypedValue concat_from_sequence(const Call& call) {
  const TypedValue& sequence = call.typed_input(0);
  call.builder->require_at_most(1, sequence_of(sequence).length, "the length of a sequence that is joined");
  if (!call.flag("new_axis") && !sequence.sequence->rows)
    return {concat_list(sequence, call.integer("axis")), sequence.type};
  const Value rows = stack_rows(sequence);
  const int rank = length(onnx_shape({rows, sequence.type})) - (call.flag("new_axis") ? 0 : 1);
  const int axis = normalize_axis(call.integer("axis"), rank);
  const Value moved = move_axis(rows, 0, axis);
  if (call.flag("new_axis")) return {moved, sequence.type};
  Shape shape = extents_of(rows, 1);
  shape[axis] *= rows.dim(0);
  return {reshape(moved, shape), sequence.type};
}

TypedValue optional(const Call& call) {
  TypedValue result = call.has_input(0) ? call.typed_input(0) : TypedValue();
  if (result.presence) fail("an optional cannot hold another");
  result.presence = call.has_input(0) ? 1 : 0;
  return result;
}

Value optional_has_element(const Call& call) {
  return dim_value(*call.builder, call.has_input(0) ? call.typed_input(0).presence.value_or(1) : 0,
                   Type::Bool);
}

}  // namespace

Operators sequence_operators() {
  return taking(Takes::Anything,
                {
                    {"ConcatFromSequence", concat_from_sequence},
                    {"Optional", optional},
                    {"OptionalGetElement",
                     [](const Call& call) { return optional_element(call.typed_input(0), *call.builder); }},
                    {"OptionalHasElement", optional_has_element},
                    {"SequenceAt", sequence_at},
                    {"SequenceConstruct", sequence_construct},
                    {"SequenceEmpty",
                     [](const Call& call) { return make_list(element_type(call.integer("dtype", 1)), {}); }},
                    {"SequenceErase", sequence_erase},
                    {"SequenceInsert", sequence_insert},
                    {"SequenceLength",
                     [](const Call& call) {
                       return dim_value(*call.builder, sequence_of(call.typed_input(0)).length);
                     }},
                    {"SplitToSequence", split_to_sequence,
                     "a split that is one number must be a constant, unless the axis is at most 64 long"},
                });
}

}  // namespace onnx2cpp::importer
