// Indexing by data, as several families of operators need it.
#pragma once

#include "compiler/import/ops/common.h"

namespace onnx2cpp::importer {

/// Checks indices into an axis of `extent`, and counts the negative ones from its end.
Value checked_indices(Value indices, const Dim& extent);
/// result[i] = data[i], except that `positions` gives the coordinate on `axis`.
Value take_along(Value data, Value positions, int axis);

}  // namespace onnx2cpp::importer
