#include "codegen/ir/kernel.h"

#include <fmt/format.h>

#include <array>

namespace onnx2cpp::kernel {
namespace {

std::string to_string(ValueType type) {
  const std::string_view element = name_of(type.element);
  if (type.is_pointer())
    return fmt::format("{}{}*", type.kind == ValueType::Kind::ConstPointer ? "const " : "", element);
  return type.lanes > 1 ? fmt::format("{}x{}", element, type.lanes) : std::string(element);
}

/// Numbers values in the order in which they appear, so that dropped instructions leave no trace.
class Printer {
 public:
  explicit Printer(const Function& function)
      : function_(function), numbers_(function.instructions.size(), -1) {}

  std::string run() {
    for (const Id id : function_.parameters) {
      text_ += fmt::format("  {} = parameter : {}\n", operand(id), to_string(function_[id].type));
    }
    print(function_.body, "  ");
    return text_;
  }

 private:
  std::string operand(Id id) {
    const Instruction& value = function_[id];
    if (value.op == Op::Literal) return fmt::format("{}:{}", value.literal.str(), to_string(value.type));
    if (value.op == Op::Global) return "@" + value.name;
    if (numbers_[id] < 0) numbers_[id] = count_++;
    return fmt::format("%{}", numbers_[id]);
  }

  void print(const Block& block, const std::string& indent) {
    for (const Id id : block) {
      const Instruction& instruction = function_[id];
      const bool has_value = instruction.type.kind != ValueType::Kind::None;
      text_ += indent;
      if (has_value) text_ += operand(id) + " = ";
      text_ += name_of(instruction.op);
      if (!instruction.name.empty()) text_ += fmt::format(" {:?}", instruction.name);
      for (const Id each : instruction.operands) text_ += " " + operand(each);
      if (instruction.immediate != 0) text_ += fmt::format(" #{}", instruction.immediate);
      if (has_value) text_ += " : " + to_string(instruction.type);
      text_ += "\n";
      print(instruction.body, indent + "  ");
      if (!instruction.otherwise.empty()) text_ += indent + "else\n";
      print(instruction.otherwise, indent + "  ");
    }
  }

  const Function& function_;
  std::vector<int> numbers_;
  int count_ = 0;
  std::string text_;
};

}  // namespace

std::string_view name_of(Op op) {
#define ONNX2CPP_NAME(name) #name,
  static constexpr auto kNames =
      std::to_array({ONNX2CPP_SCALAR_OPS(ONNX2CPP_NAME) ONNX2CPP_KERNEL_OPS(ONNX2CPP_NAME)});
#undef ONNX2CPP_NAME
  return kNames.at(static_cast<size_t>(op));
}

bool has_effect(Op op) {
  switch (op) {
    case Op::Store:
    case Op::StoreFirst:
    case Op::StoreNarrow:
    case Op::StoreStrided:
    case Op::Prefetch:
    case Op::Barrier:
    case Op::Assign:
    case Op::For:
    case Op::If:
    case Op::Call:
    case Op::CallHook:
    case Op::Parallel:
    case Op::Break:
    case Op::Return:
    case Op::Comment: return true;
    default: return false;
  }
}

std::string code_to_string(const Function& function) { return Printer(function).run(); }

std::string to_string(const Module& module) {
  std::string text;
  for (const Function& function : module.functions) {
    for (const std::string& line : function.comment) text += fmt::format("# {:?}\n", line);
    text += fmt::format("function {}\n{}\n", function.name, code_to_string(function));
  }
  return text;
}

}  // namespace onnx2cpp::kernel
