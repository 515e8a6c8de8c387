#include "codegen/ir/spelling.h"

#include <algorithm>
#include <charconv>

namespace onnx2cpp::kernel {
namespace {

bool uses_optional_feature(const Function& function, const Block& block) {
  return std::ranges::any_of(block, [&](Id id) {
    const Instruction& instruction = function[id];
    return (instruction.spelling != nullptr && !instruction.spelling->feature.empty()) ||
           uses_optional_feature(function, instruction.body) ||
           uses_optional_feature(function, instruction.otherwise);
  });
}

}  // namespace

std::string c_type(Type type) {
  switch (type) {
    case Type::Bool: return "bool";
    case Type::Float32: return "float";
    case Type::Float64: return "double";
    case Type::Index: return "ptrdiff_t";
    default: return (is_unsigned(type) ? "uint" : "int") + std::to_string(8 * bytes_of(type)) + "_t";
  }
}

Target target_of(const Function& function, const Target& of_module) {
  if (of_module.is_gpu() && function.role != Function::Role::Kernel) return find_target("generic");
  return function.target.empty() ? of_module : find_target(function.target);
}

bool uses_optional_feature(const Function& function) {
  return uses_optional_feature(function, function.body);
}

std::string fill_spelling(std::string_view spelling, const Function& function, const Instruction& instruction,
                          const std::function<std::string(const Placeholder&)>& fill) {
  std::string text;
  size_t at = 0;
  while (at < spelling.size()) {
    const char sign = spelling[at];
    // `${0}` is an operand of inline assembly.
    if ((sign != '$' && sign != '#') || spelling[at + 1] == '{') {
      text += spelling[at++];
      continue;
    }
    Placeholder placeholder{.before = spelling.substr(0, at)};
    ++at;
    at = std::from_chars(spelling.data() + at, spelling.data() + spelling.size(), placeholder.operand).ptr -
         spelling.data();
    if (placeholder.operand < 0) placeholder.letter = spelling[at++];
    placeholder.after = spelling.substr(at);
    if (sign == '#') {
      text += std::to_string(function[instruction.operands[placeholder.operand]].literal.as_int());
    } else {
      text += placeholder.letter == 'n' ? std::to_string(instruction.immediate) : fill(placeholder);
    }
  }
  return text;
}

}  // namespace onnx2cpp::kernel
