#pragma once

#include <llvm/Target/TargetMachine.h>

#include <memory>

#include "codegen/llvm/llvm_backend.h"

namespace onnx2cpp::kernel {

/// Throws UsageError if the triple or the float ABI does not fit the target.
std::unique_ptr<llvm::TargetMachine> make_machine(const Target& target, const LlvmOptions& options);

}  // namespace onnx2cpp::kernel
