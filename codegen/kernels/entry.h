#pragma once

#include "codegen/kernels/program.h"

namespace onnx2cpp::kernel {

/// NAME_invoke. It checks what the caller gave, calls `driver` with the workspace, the inputs, the
/// outputs, the symbols of the caller's dimensions and, to profile, the hook and its user pointer,
/// and then reports the other dimensions.
Function generate_entry(const ir::Signature& signature, const Function& driver, bool uses_workspace,
                        const ProgramOptions& options);

}  // namespace onnx2cpp::kernel
