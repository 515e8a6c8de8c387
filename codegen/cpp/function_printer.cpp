#include "codegen/cpp/function_printer.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <ranges>
#include <vector>

#include "codegen/cpp/syntax.h"
#include "codegen/ir/spelling.h"

namespace onnx2cpp::kernel::cpp {
namespace {

using fmt::format;

/// A longer expression gets a name rather than becoming part of another.
constexpr size_t kLongestInlined = 64;
constexpr std::array kEntryParameters = {"context", "inputs", "outputs", "dims"};

bool is_access(Op op) { return op >= Op::Load && op <= Op::Prefetch; }
bool changes_width(Op op) {
  return op == Op::LoadNarrow || op == Op::LoadHalf || op == Op::LoadRepeated || op == Op::StoreNarrow;
}

/// The numbers of statements so far in a block that may have changed a variable, and memory.
struct Changes {
  int variables = 0;
  int memory = 0;
};

/// What is known about one instruction's value.
struct Usage {
  int count = 0;  ///< How often its text is needed.
  Id user = -1;   ///< The last instruction that needs it.
  const Block* block = nullptr;
  Changes before;

  std::string text;  ///< Its name, or its expression if it is inlined.
  bool is_inlined = false;
  bool reads_variable = false;  ///< Whether `text` does.
  bool reads_memory = false;
};

class FunctionPrinter {
 public:
  FunctionPrinter(const Function& function, const File& file)
      : function_(function),
        file_(file),
        target_(target_of(function, file.target)),
        values_(function.instructions.size()) {}

  std::string run() {
    count_uses(function_.body);
    Names names = file_.names.inner();
    print_signature(names);
    for (Id id = 0; id < length(values_); ++id) {
      const Instruction& instruction = function_[id];
      if (instruction.op == Op::Parameter && values_[id].count == 0) discard(id, "  ");
      if (instruction.op == Op::Global && values_[id].count > 0) print_global(id, names);
    }
    print_block(function_.body, names, "  ");
    return text_ + "}\n";
  }

 private:
  void count_uses(const Block& block) {
    Changes changes;
    for (const Id id : block) {
      const Instruction& instruction = function_[id];
      values_[id].block = &block;
      values_[id].before = changes;
      const auto use = [&](int position) {
        Usage& usage = values_[instruction.operands[position]];
        ++usage.count;
        usage.user = id;
      };
      if (instruction.spelling == nullptr) {
        for (int i = instruction.op == Op::Assign ? 1 : 0; i < length(instruction.operands); ++i) use(i);
      } else {
        fill_spelling(instruction.spelling->cpp, function_, instruction, [&](const Placeholder& placeholder) {
          use(std::max(placeholder.operand, 0));
          if (placeholder.letter != 0) use(1);
          return std::string();
        });
      }
      count_uses(instruction.body);
      count_uses(instruction.otherwise);
      const Op op = instruction.op;
      if (op == Op::Assign || op == Op::For || op == Op::If) ++changes.variables;
      if (has_effect(op) && op != Op::Assign && op != Op::Comment && op != Op::Prefetch) ++changes.memory;
    }
  }

  std::string type_of(Id id) const { return type_name(function_[id].type, target_); }
  void statement(std::string_view code, std::string_view indent) {
    text_ += code_lines(format("{};", code), indent);
  }
  void discard(Id id, std::string_view indent) {
    statement(format("{}({})", target_.is_gpu() ? "(void)" : "static_cast<void>", values_[id].text), indent);
  }

  void print_signature(Names& names) {
    if (function_.role == Function::Role::Entry) {
      ensure(function_.parameters.size() == kEntryParameters.size(), "the entry has four parameters");
      for (int i = 0; i < length(kEntryParameters); ++i) {
        names.declare(kEntryParameters[i]);
        values_[function_.parameters[i]].text = kEntryParameters[i];
      }
      text_ += format(
          "extern \"C\" onnx2cpp_status {}_invoke(const onnx2cpp_context* context, const void* const* "
          "inputs, "
          "void* const* outputs, int64_t* dims) {{\n",
          file_.module.name);
      return;
    }
    if (target_.is_gpu()) return print_gpu_signature(names);
    std::vector<std::string> parameters;
    for (const Id id : function_.parameters) {
      values_[id].text = names.declare(function_[id].name);
      const bool restricts = function_.role == Function::Role::Kernel && function_[id].type.is_pointer();
      parameters.push_back(format("{}{} {}", type_of(id), restricts ? " __restrict" : "", values_[id].text));
    }
    text_ += code_lines(format("{} {}({}) {{", type_name(function_.result, target_),
                               file_.functions.at(function_.name), fmt::join(parameters, ", ")));
  }

  /// An OpenCL host cannot point into a buffer, so each pointer comes with an offset.
  void print_gpu_signature(Names& names) {
    const bool is_cuda = target_.has("cuda");
    std::vector<std::string> parameters;
    std::string moves;
    for (const Id id : function_.parameters) {
      const std::string& name = values_[id].text = names.declare(function_[id].name);
      if (!function_[id].type.is_pointer()) {
        parameters.push_back(format("{} {}", type_of(id), name));
      } else if (is_cuda) {
        parameters.push_back(format("{} __restrict__ {}", type_of(id), name));
      } else {
        const std::string offset = names.declare(name + "_offset");
        parameters.push_back(format("__global {} restrict {}, int32_t {}", type_of(id), name, offset));
        moves += format("  {} += {};\n", name, offset);
      }
    }
    text_ += is_cuda ? "__global__" : "__kernel";
    if (function_.group_size > 0) {
      text_ += is_cuda ? format(" __launch_bounds__({})", function_.group_size)
                       : format(" __attribute__((reqd_work_group_size({}, 1, 1)))", function_.group_size);
    }
    text_ += "\n" +
             code_lines(
                 format("void {}({}) {{", file_.functions.at(function_.name), fmt::join(parameters, ", "))) +
             moves;
  }

  void print_group_memory(Id id, Names& names, std::string_view indent) {
    const Instruction& memory = function_[id];
    values_[id].text = names.declare(memory.name);
    std::string element = type_of(id);
    element.pop_back();
    statement(format("{} {} {}[{}]", target_.has("cuda") ? "__shared__" : "__local", element,
                     values_[id].text, memory.immediate),
              indent);
  }

  void print_global(Id id, Names& names) {
    const std::string& symbol = function_[id].name;
    if (symbol == file_.module.weights_symbol()) {
      define(id, names.declare("weights"), format("reinterpret_cast<{}>(&{})", type_of(id), symbol), "  ");
    } else {
      values_[id].text = "&" + symbol;
    }
  }

  std::string operand(const Instruction& user, int position) const {
    const Id id = user.operands[position];
    const Instruction& value = function_[id];
    if (value.op == Op::Literal) {
      std::string text = literal_text(value.literal, value.type.lanes, target_);
      if (target_.is_gpu()) return text;
      // A plain number is an int, so arithmetic on nothing else could overflow.
      const bool needs_type = value.type.element == Type::Index && user.type == value.type &&
                              is_scalar_op(user.op) && !has_computed_index(user);
      return needs_type ? format("ptrdiff_t({})", text) : text;
    }
    if (value.op == Op::Variable) return converted(id, values_[id].text, false);
    const bool has_other_type = function_.role == Function::Role::Entry && value.op == Op::Parameter &&
                                value.type.element == Type::UInt8 && user.op != Op::LoadPointer &&
                                user.op != Op::Address;
    return has_other_type ? format("reinterpret_cast<{}>({})", type_of(id), values_[id].text)
                          : values_[id].text;
  }

  bool has_computed_index(const Instruction& user) const {
    return std::ranges::any_of(user.operands, [&](Id id) {
      return function_[id].op != Op::Literal && function_[id].type == number(Type::Index);
    });
  }

  /// The index and the immediate of a memory operation or an Offset, added to `start` if there is one.
  std::string plus_position(std::string start, const Instruction& instruction) const {
    const Instruction& index = function_[instruction.operands[1]];
    int64_t constant = instruction.immediate;
    if (index.op == Op::Literal) {
      constant += index.literal.as_int();
    } else if (start.empty()) {
      start = as_operand(operand(instruction, 1), "", constant == 0 ? "" : " + ");
    } else {
      start += " + " + as_operand(operand(instruction, 1), " + ", "");
    }
    if (start.empty()) return std::to_string(constant);
    return constant == 0 ? start : format("{} {} {}", start, constant < 0 ? '-' : '+', std::abs(constant));
  }

  std::string address(const Instruction& access) const {
    const ValueType pointer = function_[access.operands[0]].type;
    std::string text = plus_position(as_operand(operand(access, 0), "", " + "), access);
    if (access.op == Op::Prefetch || changes_width(access.op)) return text;
    const Type element = (has_effect(access.op) ? function_[access.operands[2]].type : access.type).element;
    if (element == pointer.element) return text;
    return format("reinterpret_cast<{}*>({})", pointee_name({pointer.kind, element}), text);
  }

  std::string spelled(const Instruction& instruction) const {
    return fill_spelling(
        instruction.spelling->cpp, function_, instruction, [&](const Placeholder& placeholder) {
          if (placeholder.letter == 'e') {
            return format("{}[{}]", as_operand(operand(instruction, 0), "", "["),
                          plus_position("", instruction));
          }
          std::string text =
              placeholder.letter == 'p' ? address(instruction) : operand(instruction, placeholder.operand);
          return as_operand(std::move(text), placeholder.before, placeholder.after);
        });
  }

  std::string expression(const Instruction& instruction) const {
    if (instruction.spelling != nullptr) return spelled(instruction);
    std::vector<std::string> operands;
    for (int i = 0; i < length(instruction.operands); ++i) operands.push_back(operand(instruction, i));
    const auto call = [&](std::string_view callee) {
      return format("{}({})", callee, fmt::join(operands, ", "));
    };
    switch (instruction.op) {
      case Op::Offset:
        return format("onnx2cpp_at<{}>({}, {})", pointee_name(instruction.type), operands[0],
                      plus_position("", instruction));
      case Op::LoadPointer:
        return format("onnx2cpp_pointer<{}>({}, {})", pointee_name(instruction.type), operands[0],
                      instruction.immediate);
      case Op::Address: return call("reinterpret_cast<ptrdiff_t>");
      case Op::Call:  // Of the module's own, or else of the stub's.
        return call(file_.functions.contains(instruction.name) ? file_.functions.at(instruction.name)
                                                               : instruction.name);
      case Op::CallLibrary:
        return call(target_.is_gpu() ? instruction.name : format("ONNX2CPP_MATH({})", instruction.name));
      case Op::CallHook: return call("onnx2cpp_call_hook");
      case Op::Parallel:
        operands.insert(operands.begin() + 2, file_.functions.at(instruction.name));
        return call("onnx2cpp_parallel");
      case Op::Assign: {
        const Id variable = instruction.operands[0];
        return format("{} = {}", values_[variable].text, converted(variable, operands[1], true));
      }
      case Op::Break: return "break";
      case Op::Return: return format("return {}", operands[0]);
      default: bug(format("{} has not been selected", name_of(instruction.op)));
    }
  }

  /// Whether the value can be computed where it is used instead, with the same result.
  bool can_inline(Id id) const {
    const Instruction& instruction = function_[id];
    const Usage& value = values_[id];
    if (has_effect(instruction.op)) return false;
    const bool is_fixed = !value.reads_variable && !value.reads_memory;
    // A tensor at a fixed place reads best where it is passed.
    if (instruction.op == Op::Offset && is_fixed && function_[instruction.operands[1]].op == Op::Literal &&
        !values_[instruction.operands[0]].is_inlined) {
      return true;
    }
    if (value.count != 1) return false;
    const Usage& user = values_[value.user];
    const Instruction& use = function_[value.user];
    if (user.block != value.block ||
        (value.reads_variable && user.before.variables != value.before.variables) ||
        (value.reads_memory && user.before.memory != value.before.memory)) {
      return false;
    }
    // Neighbouring loads must stay together to become one instruction.
    const bool is_product = use.op == Op::Fma || use.op == Op::FmaLane || use.op == Op::FmaFloat16 ||
                            (use.op >= Op::Dot && use.op <= Op::DotPairs);
    if (target_.paired_loads && is_product && instruction.op == Op::Load && instruction.type.lanes > 1)
      return false;
    // A loop tests its end on every trip.
    if (use.op == Op::For) return is_fixed && use.operands[0] == id;
    // Arithmetic inside `?:` becomes a branch, which GCC 12 can miscompile when it vectorises.
    if (use.op == Op::Select && use.type.lanes == 1 && use.operands[0] != id) return false;
    return value.text.size() <= kLongestInlined || use.op == Op::Assign || use.op == Op::Variable;
  }

  /// What to name a value after: loads take the name of their pointer.
  std::string stem(Id id) const {
    const Instruction& instruction = function_[id];
    const Op op = instruction.op;
    if (op == Op::Parameter || op == Op::Variable || op == Op::GroupMemory) return instruction.name;
    if (op == Op::Splat || op == Op::SplatLane || op == Op::Offset || op == Op::LoadPointer ||
        is_access(op)) {
      return stem(instruction.operands[0]);
    }
    if (instruction.type.is_pointer()) return "p";
    if (instruction.type.element == Type::Index) return "n";
    return instruction.type.element == Type::Bool ? "m" : "v";
  }

  void define(Id id, std::string name, const std::string& value, std::string_view indent) {
    statement(format(fmt::runtime(function_[id].type.is_pointer() ? "{} const {} = {}" : "const {} {} = {}"),
                     type_of(id), name, value),
              indent);
    Usage& usage = values_[id];
    usage.text = std::move(name);
    usage.reads_variable = usage.reads_memory = false;
  }

  void print_value(Id id, Names& names, std::string_view indent) {
    const Instruction& instruction = function_[id];
    Usage& value = values_[id];
    value.text = expression(instruction);
    if (has_effect(instruction.op) && value.count == 0) {
      for (const auto part : std::views::split(value.text, std::string_view("; "))) {
        statement({part.begin(), part.end()}, indent);
      }
      return;
    }
    value.reads_memory = is_access(instruction.op);
    for (const Id operand : instruction.operands) {
      value.reads_variable |= values_[operand].reads_variable;
      value.reads_memory |= values_[operand].reads_memory;
    }
    if (instruction.op == Op::Offset && function_.role == Function::Role::Kernel) {
      define(id, names.numbered("at"), format("onnx2cpp_fresh({})", value.text), indent);
      return;
    }
    value.is_inlined = can_inline(id);
    if (value.is_inlined) return;
    const bool is_shared_vector = instruction.op == Op::Load && target_.architecture == Architecture::X86 &&
                                  instruction.type.lanes > 4 && value.count > 1;
    define(id, names.numbered(stem(id)),
           is_shared_vector ? format("ONNX2CPP_ONCE({})", value.text) : value.text, indent);
    if (value.count == 0) discard(id, indent);
  }

  /// Casts `text` to the type that the variable is declared with, or back from it, if they differ.
  std::string converted(Id variable, const std::string& text, bool to_variable) const {
    const std::string declared = variable_type_name(function_[variable].type, target_);
    const std::string computed = type_of(variable);
    return declared == computed ? text : format("{}({})", to_variable ? declared : computed, text);
  }

  void print_variable(Id id, Names& names, std::string_view indent) {
    const Instruction& variable = function_[id];
    values_[id].text = names.declare(variable.name);
    values_[id].reads_variable = true;
    statement(format("{} {} = {}", variable_type_name(variable.type, target_), values_[id].text,
                     converted(id, operand(variable, 0), true)),
              indent);
    if (values_[id].count == 0) discard(id, indent);
  }

  void print_loop(Id id, Names& names, const std::string& indent) {
    const Instruction& loop = function_[id];
    std::string end = operand(loop, 1);
    if (values_[loop.operands[1]].reads_variable) {
      const std::string fixed = names.declare(loop.name + "_end");
      statement(format("const {} {} = {}", type_of(id), fixed, end), indent);
      end = fixed;
    }
    Names inner = names.inner();
    const std::string& counter = values_[id].text = inner.declare(loop.name);
    const std::string step =
        loop.immediate == 1 ? "++" + counter : format("{} += {}", counter, loop.immediate);
    text_ += format("{0}for ({5} {1} = {2}; {1} < {3}; {4}) {{\n", indent, counter, operand(loop, 0), end,
                    step, type_of(id));
    print_block(loop.body, inner, indent + "  ");
    text_ += indent + "}\n";
  }

  void print_branch(const Instruction& branch, const Names& names, const std::string& indent) {
    const auto print_arm = [&](const Block& block) {
      Names inner = names.inner();
      print_block(block, inner, indent + "  ");
    };
    text_ += code_lines(format("if ({}) {{", operand(branch, 0)), indent);
    print_arm(branch.body);
    if (!branch.otherwise.empty()) text_ += indent + "} else {\n";
    print_arm(branch.otherwise);
    text_ += indent + "}\n";
  }

  void print_block(const Block& block, Names& names, const std::string& indent) {
    for (const Id id : block) {
      const Instruction& instruction = function_[id];
      switch (instruction.op) {
        case Op::Comment: text_ += comment_lines(instruction.name, indent); break;
        case Op::For: print_loop(id, names, indent); break;
        case Op::If: print_branch(instruction, names, indent); break;
        case Op::Variable: print_variable(id, names, indent); break;
        case Op::GroupMemory: print_group_memory(id, names, indent); break;
        default: print_value(id, names, indent);
      }
    }
  }

  const Function& function_;
  const File& file_;
  Target target_;
  std::vector<Usage> values_;  ///< By Id.
  std::string text_;
};

}  // namespace

std::string print_function(const Function& function, const File& file) {
  return FunctionPrinter(function, file).run();
}

}  // namespace onnx2cpp::kernel::cpp
