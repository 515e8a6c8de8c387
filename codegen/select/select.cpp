#include "codegen/select/select.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "codegen/ir/spelling.h"
#include "codegen/select/expand.h"
#include "codegen/select/find_row.h"
#include "codegen/select/fuse.h"

namespace onnx2cpp::kernel {
namespace {

/// Whether printers write it themselves, as it is the same on every target.
bool is_structural(Op op) {
  return op >= Op::Literal && op != Op::CpuSupported && op != Op::Cpuid && op != Op::Xgetbv;
}
bool is_shuffle(Op op) { return op >= Op::Splat && op < Op::Load; }

/// Whether the condition is the negation of a CPU check that turned out to be needless.
bool is_never(Value condition) {
  const Instruction& negation = condition.instruction();
  if (negation.op != Op::Not) return false;
  const std::optional<Scalar> known = Value{condition.builder, negation.operands[0]}.literal();
  return known && known->bits != 0;
}

using CpuCheck = std::function<Value(Builder&, const std::string& target)>;

/// Copies a function, and expands by one level each operation that has no spelling.
class Replay {
 public:
  Replay(const Function& source, const Table& table, const CpuCheck& cpu_check)
      : source_(source),
        table_(table),
        cpu_check_(cpu_check),
        fuser_(source, table),
        builder_(source.name, source.role, source.result),
        values_(source.instructions.size()) {}

  Function run() {
    for (const Id id : source_.parameters)
      values_[id] = builder_.parameter(source_[id].name, source_[id].type);
    copy_block(source_.body);
    Function result = builder_.finish();
    result.comment = source_.comment;
    result.target = source_.target;
    result.group_size = source_.group_size;
    return result;
  }

 private:
  Value value(Id id) {
    if (values_[id]) return values_[id];
    // Literals and globals stand in no block.
    const Instruction& instruction = source_[id];
    if (instruction.op == Op::Literal) return builder_.literal(instruction.literal, instruction.type.lanes);
    return builder_.add(instruction);
  }

  Value copy(Instruction instruction) {
    for (Id& operand : instruction.operands) operand = value(operand).id;
    return builder_.add(std::move(instruction));
  }

  /// Copies what the Fuser made, whose literals and scalars may still have the types of its parts.
  Value copy_fused(const Instruction& both) {
    Values operands;
    for (const Id id : both.operands) operands.push_back(value(id));
    if (both.op >= Op::AddScalar && both.op <= Op::FmaOntoScalar)
      operands[1] = builder_.extract(operands[1], 0);
    return builder_.add(both.op, both.type, operands, both.immediate);
  }

  void copy_block(const Block& block) {
    for (const Id id : block) {
      const Instruction& instruction = source_[id];
      if (instruction.op == Op::For) {
        const Value begin = value(instruction.operands[0]);
        builder_.loop(instruction.name, begin, value(instruction.operands[1]), instruction.immediate,
                      [&](Value counter) {
                        values_[id] = counter;
                        copy_block(instruction.body);
                      });
      } else if (instruction.op == Op::If && is_never(value(instruction.operands[0]))) {
        copy_block(instruction.otherwise);
      } else if (instruction.op == Op::If) {
        builder_.branch(
            value(instruction.operands[0]), [&] { copy_block(instruction.body); },
            [&] { copy_block(instruction.otherwise); });
      } else if (instruction.spelling != nullptr || is_structural(instruction.op)) {
        values_[id] = copy(instruction);
      } else if (const std::optional<Instruction> both = fuser_.fuse(instruction)) {
        values_[id] = copy_fused(*both);
      } else {
        values_[id] = snapshot(expand(instruction));
      }
    }
  }

  /// An expansion may give back an operand, and a variable must then be copied before it changes.
  Value snapshot(Value x) {
    return x && x.instruction().op == Op::Variable ? builder_.add(Op::Bitcast, x.type(), {x}) : x;
  }

  Value expand(const Instruction& instruction) {
    const Op op = instruction.op;
    Operation operation{builder_, table_, op, instruction.type, {}, instruction.immediate};
    for (const Id id : instruction.operands) operation.operands.push_back(value(id));
    if (op == Op::CpuSupported) return cpu_check_(builder_, instruction.name);
    if (is_shuffle(op)) return expand_shuffle(operation);
    if (is_access(op)) return expand_access(operation);
    return expand_arithmetic(operation);
  }

  const Function& source_;
  const Table& table_;
  const CpuCheck& cpu_check_;
  Fuser fuser_;
  Builder builder_;
  Values values_;  ///< By the source's Ids.
};

/// Spells every instruction of a block that has a row, and tells whether that was all of them.
bool spell(Function& function, const Block& block, const Table& table, const Fuser& fuser) {
  bool complete = true;
  for (const Id id : block) {
    Instruction& instruction = function.instructions[id];
    if (is_structural(instruction.op)) {
      complete &= spell(function, instruction.body, table, fuser);
      complete &= spell(function, instruction.otherwise, table, fuser);
    } else if (fuser.fuse(instruction)) {
      // It may have been spelled before an expansion or a fusion gave it such an operand.
      instruction.spelling = nullptr;
      complete = false;
    } else if (instruction.spelling == nullptr) {
      instruction.spelling = find_row(function, instruction, table);
      complete &= instruction.spelling != nullptr;
    }
  }
  return complete;
}

void select_function(Function& function, const Table& table, const CpuCheck& cpu_check) {
  constexpr int kDeepestExpansion = 16;
  for (int depth = 0; !spell(function, function.body, table, Fuser(function, table)); ++depth) {
    ensure(depth < kDeepestExpansion, "operations expand into one another without end");
    function = Replay(function, table, cpu_check).run();
  }
}

}  // namespace

bool has_optional_features(const Target& target) {
  return target.architecture == Architecture::X86 || target.has("dotprod");
}

Module select_instructions(Module module, const Target& target) {
  // Compilers may use SVE, and x86's features, for any code in a kernel, so those are always needed.
  bool needs_features = target.architecture == Architecture::X86 || target.has("sve");
  const CpuCheck cpu_check = [&](Builder& builder, const std::string& name) {
    const Target wanted = name.empty() ? target : find_target(name);
    if (!has_optional_features(wanted) || (name.empty() && !needs_features))
      return builder.literal(number(Type::Bool), 1);
    module.flags.push_back(module.name + "_cpu_check" +
                           (module.flags.empty() ? "" : std::to_string(module.flags.size() + 1)));
    return check_cpu(builder, wanted, module.flags.back());
  };
  // Callees come first, so every kernel is selected before the check that guards it.
  for (Function& function : module.functions) {
    const Target own = target_of(function, target);
    // Only where CPUs are told apart at run time must a driver run on all of them.
    const Target baseline = own.is_32_bit() ? own : Target{.architecture = own.architecture};
    select_function(function, table_for(function.role == Function::Role::Kernel ? own : baseline), cpu_check);
    needs_features = needs_features || uses_optional_feature(function);
  }
  return module;
}

}  // namespace onnx2cpp::kernel
