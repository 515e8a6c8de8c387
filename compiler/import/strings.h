// Tensors of strings. Each string is UTF-8, padded with NULs along one more, last, axis of bytes.
#pragma once

#include <string>
#include <vector>

#include "compiler/import/element_types.h"

namespace onnx2cpp::importer {

/// `shape` leaves out the bytes, of which there is at least one. Throws ModelError if a text has a NUL.
Tensor string_tensor(std::vector<int64_t> shape, const std::vector<std::string>& texts);
std::vector<std::string> texts_of(const Tensor& strings);

/// A vector of strings.
TypedValue string_constant(ir::Builder& builder, const std::vector<std::string>& texts);

/// The shape as ONNX sees it, which leaves out the bytes of strings.
Shape onnx_shape(const TypedValue& x);
/// The strings with room for at least `bytes` each.
ir::Value widen_strings(ir::Value strings, const Dim& bytes);
/// Gives all of `strings` the room that the widest has.
ir::Values equally_wide(ir::Values strings);
/// Compares string by string, with broadcasting.
ir::Value equal_strings(ir::Value a, ir::Value b);
/// Each integer in decimal digits, after a minus sign if it is negative.
ir::Value decimal_strings(ir::Value integers);

}  // namespace onnx2cpp::importer
