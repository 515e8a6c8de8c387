// The parts of NAME.h that only a model for a GPU has.
#pragma once

#include <string>

#include "compiler/target/target.h"

namespace onnx2cpp::driver {

std::string declare_gpu_functions(const std::string& name, const Target& target);

/// `run` is its method's signature, and `call` the statement in it, without the semicolon.
std::string gpu_class(const std::string& name, const std::string& run, const std::string& call);

}  // namespace onnx2cpp::driver
