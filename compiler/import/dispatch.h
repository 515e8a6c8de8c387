// Keeps strings, sequences and optionals away from the operators that know only numbers.
#pragma once

#include "compiler/import/operators.h"

namespace onnx2cpp::importer {

/// Throws ModelError if an input is a sequence or an optional.
void require_tensor_inputs(const Call& call);

/// Has `op` lower the call, or throws ModelError if it does not take the call's kinds of value.
Results lower_operator(const Operator& op, const Call& call);

}  // namespace onnx2cpp::importer
