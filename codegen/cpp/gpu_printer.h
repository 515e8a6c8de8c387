#pragma once

#include <string>

#include "codegen/ir/kernel.h"
#include "compiler/target/target.h"

namespace onnx2cpp::kernel {

/// The body of a GPU's source file, for an unnamed namespace: the kernels, `onnx2cpp_code kCode`, which lists
/// their launches, and the host's functions. The last of those has the name that `entry` is set to.
std::string print_gpu_code(const Module& module, const Target& target, std::string& entry);

}  // namespace onnx2cpp::kernel
