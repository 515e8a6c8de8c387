#pragma once

#include "codegen/ir/kernel.h"
#include "compiler/target/target.h"

namespace llvm {
class Module;
}

namespace onnx2cpp::kernel {

/// The name of the module's last function, which is the only one that LLVM's module exports.
std::string exported_name(const Module& module);

/// Adds a selected module's functions and globals to `output`, which already has its triple and data layout.
/// The weights are only declared.
void lower(const Module& module, const Target& target, llvm::Module& output);

}  // namespace onnx2cpp::kernel
