// ONNX's element types in terms of the IR's machine types.
//
// A type has two forms. Files and ports hold its storage form (`ir::storage_type`), and operators
// work on its compute form. A type that machines lack needs a case in each function here, and no more.
#pragma once

#include "compiler/import/float_formats.h"
#include "compiler/ir/builder.h"
#include "onnx2cpp/tensor.h"

namespace onnx2cpp::importer {

struct Sequence;

/// What an ONNX name stands for: a tensor in its compute form, a sequence of them, or an optional that
/// may hold either. Operators see only tensors of numbers, unless their `takes` says otherwise.
struct TypedValue {
  ir::Value value;  ///< Null unless it is a tensor, or an optional that may hold one.
  ElementType type = ElementType::Float32;
  std::shared_ptr<const Sequence> sequence;
  std::optional<Dim> presence;  ///< Of an optional: 1 if it has an element, or else 0.

  bool is_container() const { return sequence || presence; }
  /// False for an input or output that a node omits.
  bool exists() const { return value || is_container(); }
};

using TypedValues = std::vector<TypedValue>;

/// Narrow floats are computed in Float32, and are rounded only by Cast and at the model's outputs.
/// Narrow integers are computed in bytes.
Type compute_type(ElementType type);
/// The element type that is computed as itself in `type`.
ElementType plain_element_type(Type type);

/// These two work element by element, so a type of under a byte has a byte for each.
ir::Value from_storage(ir::Value stored, ElementType type);
ir::Value to_storage(ir::Value x, ElementType type);
/// These two pack such types as ports and files do: see `ir::storage_shape`.
ir::Value from_port(ir::Value stored, ElementType type, const Shape& shape);
ir::Value to_port(ir::Value x, ElementType type);
/// The tensor's values in their compute form.
ir::Array computed_array(Tensor tensor);
/// The inverse, which rounds.
Tensor stored_tensor(const ir::Array& computed, ElementType type);

/// ONNX's Cast.
TypedValue convert(ir::Value x, ElementType type, Rounding rounding = {});

}  // namespace onnx2cpp::importer
