#pragma once

#include <string>

#include "codegen/llvm/llvm_backend.h"

namespace onnx2cpp::kernel {

/// An object for this process, in which the weights are an undefined symbol.
std::string compile_for_jit(const Module& module, const Target& target);

}  // namespace onnx2cpp::kernel
