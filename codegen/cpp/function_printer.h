#pragma once

#include <map>
#include <string>

#include "codegen/cpp/names.h"
#include "codegen/ir/kernel.h"
#include "compiler/target/target.h"

namespace onnx2cpp::kernel::cpp {

/// What the functions of one file share.
struct File {
  const Module& module;
  const Target& target;
  Names names;
  /// The C++ names of the module's functions.
  std::map<std::string, std::string> functions;
};

/// A selected function's definition, from its result type on.
std::string print_function(const Function& function, const File& file);

}  // namespace onnx2cpp::kernel::cpp
