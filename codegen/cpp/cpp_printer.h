#pragma once

#include <iosfwd>
#include <string>

#include "codegen/ir/kernel.h"
#include "compiler/target/target.h"

namespace onnx2cpp::kernel {

/// NAME.cpp for a selected module. It includes "NAME.h", and declares the weights without defining them.
std::string print_cpp(const Module& module, const Target& target);

/// Whether that includes onnx2cpp_arm.h.
bool uses_arm_header(const Target& target);

/// Declares the weights, if the module has any.
std::string declare_cpp_weights(const Module& module);

/// NAME_weights.cpp, which defines the weights of a module that has any.
void print_cpp_weights(const Module& module, std::ostream& stream);

}  // namespace onnx2cpp::kernel
