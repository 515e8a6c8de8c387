#include "codegen/select/select.h"

#include <algorithm>
#include <utility>

#include "codegen/ir/spelling.h"
#include "codegen/select/expand.h"

namespace onnx2cpp::kernel {
namespace {

/// Whether printers write it themselves, as it is the same on every target.
bool is_structural(Op op) {
  return op >= Op::Literal && op != Op::CpuSupported && op != Op::Cpuid && op != Op::Xgetbv;
}
bool is_shuffle(Op op) { return op >= Op::Splat && op < Op::Load; }
bool is_access(Op op) { return op >= Op::Load && op <= Op::Prefetch; }

/// Finds the rows of one function's instructions.
class RowFinder {
 public:
  RowFinder(const Function& function, const Table& table) : function_(function), table_(table) {}

  /// Null if the instruction must be expanded.
  const Spelling* find(const Instruction& instruction) const {
    RowKey key = general_key(instruction);
    const auto variant = [&](int64_t which) {
      RowKey narrowed = key;
      narrowed.variant = static_cast<int>(which);
      return table_.find(narrowed);
    };
    const auto variant_or_general = [&](int64_t which) {
      return variant(which) ? variant(which) : table_.find(key);
    };
    const Instruction& last =
        instruction.operands.empty() ? instruction : function_[instruction.operands.back()];
    const bool is_literal = last.op == Op::Literal;
    const int64_t number = is_literal ? last.literal.as_int() : 0;
    switch (instruction.op) {
      case Op::Div:
      case Op::Rem:
        if (key.type == Type::Index || (is_integer(key.type) && number != 0 && number != -1))
          return variant(kInRange);
        break;
      case Op::ShiftLeft:
      case Op::ShiftRight: {
        const int width = key.type == Type::Index ? 32 : 8 * bytes_of(key.type);
        return number > 0 && number < width ? variant(kByLiteral) : nullptr;
      }
      case Op::Fma:
        if (lane_factor(instruction) >= 0) return nullptr;
        break;
      case Op::Dot: return variant(instruction.immediate);
      case Op::Extract: return variant_or_general(instruction.immediate);
      case Op::Load:
      case Op::Store: return variant(access_variant(instruction, key.type));
      case Op::LoadFirst:
      case Op::StoreFirst:
        if (is_literal) return number == key.lanes ? nullptr : variant_or_general(number);
        break;
      case Op::LoadNarrow:
      case Op::StoreNarrow: return is_literal ? variant_or_general(number) : table_.find(key);
      case Op::LoadIndexed:
        if (bytes_of(function_[instruction.operands[0]].type.element) != bytes_of(key.type)) return nullptr;
        break;
      default: break;
    }
    return table_.find(key);
  }

  /// The position of the factor of an Fma that can be read straight from its lane, or -1.
  int lane_factor(const Instruction& fma) const {
    if (table_.find({Op::FmaLane, fma.type.element, fma.type.element, fma.type.lanes}) == nullptr) return -1;
    for (const int position : {1, 0}) {
      const Instruction& factor = function_[fma.operands[position]];
      if (factor.op != Op::SplatLane) continue;
      // A variable may have been assigned since.
      const Instruction& vector = function_[factor.operands[0]];
      if (vector.op != Op::Variable && vector.type == fma.type) return position;
    }
    return -1;
  }

 private:
  RowKey general_key(const Instruction& instruction) const {
    const Op op = instruction.op;
    const auto operand = [&](int position) { return function_[instruction.operands[position]].type; };
    ValueType type = instruction.type;
    if (op == Op::Prefetch) return {op, operand(0).element, operand(0).element};
    if (is_access(op) && has_effect(op)) type = operand(2);
    if (op == Op::LoadNarrow || op == Op::StoreNarrow)
      type.element = operand(0).element == Type::Bool ? Type::UInt8 : operand(0).element;
    if (type.is_pointer()) type = number(Type::Index);
    if (is_access(op) || op == Op::Select || instruction.operands.empty()) {
      return {op, type.element, type.element, type.lanes};
    }
    return {op, operand(0).element, type.element, std::max(type.lanes, operand(0).lanes)};
  }

  int access_variant(const Instruction& instruction, Type type) const {
    const Instruction& address = function_[instruction.operands[0]];
    if (address.op == Op::Global && address.type.kind == ValueType::Kind::Pointer) return kAtomic;
    // Only a kernel promises to read each byte as one type.
    const bool is_typed = function_.role == Function::Role::Kernel && address.type.element == type;
    return is_typed ? kGeneral : kAsBytes;
  }

  const Function& function_;
  const Table& table_;
};

using CpuCheck = std::function<Value(Builder&)>;

/// Copies a function, and expands by one level each operation that has no spelling.
class Replay {
 public:
  Replay(const Function& source, const Table& table, const CpuCheck& cpu_check)
      : source_(source),
        table_(table),
        cpu_check_(cpu_check),
        builder_(source.name, source.role, source.result),
        values_(source.instructions.size()) {}

  Function run() {
    for (const Id id : source_.parameters)
      values_[id] = builder_.parameter(source_[id].name, source_[id].type);
    copy_block(source_.body);
    Function result = builder_.finish();
    result.comment = source_.comment;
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
      } else if (instruction.op == Op::If) {
        builder_.branch(
            value(instruction.operands[0]), [&] { copy_block(instruction.body); },
            [&] { copy_block(instruction.otherwise); });
      } else if (instruction.spelling != nullptr || is_structural(instruction.op)) {
        Instruction copy = instruction;
        for (Id& operand : copy.operands) operand = value(operand).id;
        values_[id] = builder_.add(std::move(copy));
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
    if (op == Op::CpuSupported) return cpu_check_(builder_);
    if (is_shuffle(op)) return expand_shuffle(operation);
    if (is_access(op)) return expand_access(operation);
    const int position = op == Op::Fma ? RowFinder(source_, table_).lane_factor(instruction) : -1;
    if (position < 0) return expand_arithmetic(operation);
    const Instruction& factor = source_[instruction.operands[position]];
    const Values operands = {operation.operands[1 - position], value(factor.operands[0]),
                             operation.operands[2]};
    return builder_.add(Op::FmaLane, instruction.type, operands, factor.immediate);
  }

  const Function& source_;
  const Table& table_;
  const CpuCheck& cpu_check_;
  Builder builder_;
  Values values_;  ///< By the source's Ids.
};

/// Spells every instruction of a block that has a row, and tells whether that was all of them.
bool spell(Function& function, const Block& block, const RowFinder& rows) {
  bool complete = true;
  for (const Id id : block) {
    Instruction& instruction = function.instructions[id];
    if (is_structural(instruction.op)) {
      complete &= spell(function, instruction.body, rows);
      complete &= spell(function, instruction.otherwise, rows);
    } else if (instruction.spelling == nullptr) {
      instruction.spelling = rows.find(instruction);
      complete &= instruction.spelling != nullptr;
    }
  }
  return complete;
}

void select_function(Function& function, const Table& table, const CpuCheck& cpu_check) {
  constexpr int kDeepestExpansion = 16;
  for (int depth = 0; !spell(function, function.body, RowFinder(function, table)); ++depth) {
    ensure(depth < kDeepestExpansion, "operations expand into one another without end");
    function = Replay(function, table, cpu_check).run();
  }
}

}  // namespace

Module select_instructions(Module module, const Target& target) {
  // On x86 the compiler may use the target's features for any code in a kernel, so they are always needed.
  bool needs_features = target.architecture == Architecture::X86;
  const CpuCheck cpu_check = [&](Builder& builder) {
    if (!needs_features) return builder.literal(number(Type::Bool), 1);
    const std::string flag = module.name + "_cpu_check";
    if (std::ranges::find(module.flags, flag) == module.flags.end()) module.flags.push_back(flag);
    return check_cpu(builder, target, flag);
  };
  const Target baseline{.architecture = target.architecture};
  // Callees come first, so every kernel is selected before the check that guards it.
  for (Function& function : module.functions) {
    select_function(function, table_for(function.role == Function::Role::Kernel ? target : baseline),
                    cpu_check);
    needs_features = needs_features || uses_optional_feature(function);
  }
  return module;
}

}  // namespace onnx2cpp::kernel
