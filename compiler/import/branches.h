// Run-time choices between values that may be sequences or optionals.
#pragma once

#include <functional>

#include "compiler/import/containers.h"

namespace onnx2cpp::importer {

using Branch = std::function<TypedValues()>;

/// Builder::branch for any kind of value. `condition` has one element.
TypedValues if_else(ir::Value condition, const Branch& if_true, const Branch& if_false);
/// Runs `body` only if `condition` holds. Otherwise its results mean nothing.
TypedValues only_if(ir::Value condition, const Branch& body);
/// One of two tensors of one rank. `condition` is 1 or 0.
ir::Value choose(const Dim& condition, ir::Value if_true, ir::Value if_false);

}  // namespace onnx2cpp::importer
