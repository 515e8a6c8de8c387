// Loops that carry sequences and optionals, or whose trips have to be built one by one.
#pragma once

#include "compiler/import/ops/common.h"

namespace onnx2cpp::importer {

using TensorLoop = std::function<TypedValues(const Call&)>;

/// Lowers any Loop with `tensor_loop`, which lowers those that carry only tensors. A short loop for which
/// that fails is unrolled.
TypedValues loop_with_containers(const Call& call, const TensorLoop& tensor_loop);

TypedValues sequence_map(const Call& call);

}  // namespace onnx2cpp::importer
