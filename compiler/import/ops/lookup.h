// Finds run-time values in tables that the model holds.
#pragma once

#include "compiler/import/ops/common.h"

namespace onnx2cpp::importer {

/// For each element of `x`, an integer tensor, the Int32 position of the first key that equals it, or -1.
Value find_integers(Value x, const std::vector<int64_t>& keys);
/// The same for each of `strings`.
Value find_strings(Value strings, const std::vector<std::string>& keys);

}  // namespace onnx2cpp::importer
