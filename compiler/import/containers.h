// Sequences and optionals, which the graph IR lacks, in terms of tensors and run-time extents.
#pragma once

#include "compiler/import/element_types.h"

namespace onnx2cpp::importer {

/// Either a list, whose elements may differ in shape, or a stack, which is one tensor.
struct Sequence {
  Dim length;
  ir::Values elements;  ///< Of a list: `length.max()` tensors. Those from `length` on mean nothing.
  ir::Value rows;       ///< Of a stack: its elements along a first axis of `length`.
  /// Set while a loop's body is tried out for whether it only appends. The sequence then starts with what
  /// earlier trips left in this variable, which nothing may look at.
  const void* unseen_start = nullptr;
};

/// Throws ModelError if a list cannot have so many elements.
void require_list_fits(int64_t capacity);
TypedValue make_list(ElementType type, ir::Values elements, const Dim& length);
inline TypedValue make_list(ElementType type, const ir::Values& elements) {
  return make_list(type, elements, length(elements));
}
TypedValue make_stack(ElementType type, ir::Value rows);

/// Throws ModelError unless `x` is a sequence that may be looked at.
const Sequence& sequence_of(const TypedValue& x);
/// Whether the shape of its elements is known, and the same for all.
bool is_uniform(const TypedValue& sequence);
/// The sequence as a list's elements. Throws ModelError if there may be too many.
ir::Values list_elements(const TypedValue& sequence);
/// The sequence as a stack's rows. The run fails if its elements differ in shape.
ir::Value stack_rows(const TypedValue& sequence);

/// `x` with `shape`. The run fails if it has another, unless `matters` is 0.
ir::Value conform(ir::Value x, const Shape& shape, const Dim& matters);
/// 1 if `a < b`, or else 0.
inline Dim is_less(const Dim& a, const Dim& b) { return clamp(b - a, 0, 1); }

/// What an optional holds. The run fails if it holds nothing. Other values are returned as they are.
TypedValue optional_element(const TypedValue& optional, ir::Builder& builder);

}  // namespace onnx2cpp::importer
