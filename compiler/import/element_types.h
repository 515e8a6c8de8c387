// ONNX's element types in terms of the IR's machine types.
//
// A type has two forms. Files and ports hold its storage form (`ir::storage_type`), and operators
// work on its compute form. A type that machines lack needs a case in each function here, and no more.
#pragma once

#include "compiler/ir/builder.h"
#include "onnx2cpp/tensor.h"

namespace onnx2cpp::importer {

/// What an ONNX name stands for: a tensor in its compute form. Other kinds of value, such as
/// sequences, belong here too, since operators reach their inputs only through `Call`.
struct TypedValue {
  ir::Value value;  ///< Null for an optional input that is omitted.
  ElementType type = ElementType::Float32;
};

using TypedValues = std::vector<TypedValue>;

/// 16-bit floats are computed in Float32, and are rounded only by Cast and at the model's outputs.
Type compute_type(ElementType type);
/// The element type that is computed as itself in `type`.
ElementType plain_element_type(Type type);

ir::Value from_storage(ir::Value stored, ElementType type);
ir::Value to_storage(ir::Value x, ElementType type);
/// The tensor's values in their compute form.
ir::Array computed_array(Tensor tensor);

/// ONNX's Cast.
TypedValue convert(ir::Value x, ElementType type);

}  // namespace onnx2cpp::importer
