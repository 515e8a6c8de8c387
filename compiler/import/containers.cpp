#include "compiler/import/containers.h"

#include <algorithm>

#include "compiler/import/strings.h"
#include "compiler/ir/ops.h"

namespace onnx2cpp::importer {
namespace {

/// Each element of a list has code and memory of its own.
constexpr int64_t kLongestList = 1024;

}  // namespace

void require_list_fits(int64_t capacity) {
  if (capacity <= kLongestList) return;
  fail(
      "a sequence of up to {} tensors is needed one by one, and the most is {}; give the model smaller "
      "dimensions, or join the tensors with ConcatFromSequence",
      capacity, kLongestList);
}

TypedValue make_list(ElementType type, ir::Values elements, const Dim& length) {
  const Dim bounded = clamp(length, 0, std::ssize(elements));
  elements.resize(bounded.max());
  return {.type = type, .sequence = std::make_shared<Sequence>(bounded, std::move(elements))};
}

TypedValue make_stack(ElementType type, ir::Value rows) {
  return {.type = type, .sequence = std::make_shared<Sequence>(rows.dim(0), ir::Values(), rows)};
}

const Sequence& sequence_of(const TypedValue& x) {
  if (!x.sequence) fail("it needs a sequence, but is given {}", x.presence ? "an optional" : "a tensor");
  if (x.sequence->unseen_start != nullptr) fail("it reads a sequence that its loop adds to");
  return *x.sequence;
}

bool is_uniform(const TypedValue& sequence) {
  const ir::Values& elements = sequence_of(sequence).elements;
  if (elements.empty()) return static_cast<bool>(sequence.sequence->rows);
  return std::ranges::all_of(elements, [&](ir::Value each) { return each.shape() == elements[0].shape(); });
}

ir::Values list_elements(const TypedValue& sequence) {
  const Sequence& parts = sequence_of(sequence);
  if (!parts.rows) return parts.elements;
  const int64_t capacity = parts.length.max();
  require_list_fits(capacity);
  const ir::Value padded = pad(parts.rows, 0, 0, capacity - parts.length, scalar_like(parts.rows, 0));
  ir::Values elements;
  for (int64_t i = 0; i < capacity; ++i) elements.push_back(pick(padded, 0, i));
  return elements;
}

ir::Value stack_rows(const TypedValue& sequence) {
  const Sequence& parts = sequence_of(sequence);
  if (parts.rows) return parts.rows;
  if (parts.elements.empty()) fail<ShapeError>("a sequence is empty, so its elements have no shape");
  ir::Values rows = sequence.type == ElementType::String ? equally_wide(parts.elements) : parts.elements;
  const Shape shape = rows[0].shape();
  for (int i = 0; i < length(rows); ++i)
    rows[i] = unsqueeze(conform(rows[i], shape, is_less(i, parts.length)), 0);
  return slice(concat(rows, 0), 0, 0, parts.length);
}

ir::Value conform(ir::Value x, const Shape& shape, const Dim& matters) {
  if (x.shape() == shape) return x;
  ir::Builder& builder = *x.builder;
  const std::string what =
      "the shapes " + to_string(shape) + " and " + to_string(x.shape()) + " in a sequence must agree";
  builder.require_equal(matters * x.rank(), matters * length(shape), what);
  if (x.rank() != length(shape)) return full(builder, {x.type()}, shape);
  Shape capacity = shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    builder.require_equal(matters * x.dim(axis), matters * shape[axis], what);
    if (x.dim(axis) != shape[axis]) capacity[axis] = std::max(x.dim(axis).max(), shape[axis].max());
  }
  return crop_to(matters == 1 ? x : pad_to(x, capacity), shape);
}

TypedValue optional_element(const TypedValue& optional, ir::Builder& builder) {
  TypedValue element = optional;
  element.presence.reset();
  builder.require_equal(optional.presence.value_or(1), 1,
                        "the number of elements in an optional that is read");
  return element;
}

}  // namespace onnx2cpp::importer
