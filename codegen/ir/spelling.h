// What selection and the printers share. codegen/select/table.h describes how spellings are written.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "codegen/ir/kernel.h"
#include "compiler/target/target.h"

namespace onnx2cpp::kernel {

/// What generated C++ calls a scalar of `type`.
std::string c_type(Type type);

/// The function's own target if it names one, and otherwise its module's.
Target target_of(const Function& function, const Target& of_module);

/// Whether a selected function has an instruction that not every CPU of its architecture has.
bool uses_optional_feature(const Function& function);

/// A `$` and a letter or number in a spelling.
struct Placeholder {
  char letter = 0;   ///< Zero for an operand.
  int operand = -1;  ///< Its position.
  std::string_view before, after;
};

/// Replaces `$n` and `#0` with their numbers, and each other placeholder with what `fill` gives.
std::string fill_spelling(std::string_view spelling, const Function& function, const Instruction& instruction,
                          const std::function<std::string(const Placeholder&)>& fill);

}  // namespace onnx2cpp::kernel
