#include "codegen/select/select.h"

#include <algorithm>
#include <optional>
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
    if (fused(instruction)) return nullptr;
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
      case Op::Dot: return variant(instruction.immediate);
      case Op::DotLane: return variant(last.type.lanes == 1 ? kByScalar : kGeneral);
      case Op::Extract: return variant_or_general(instruction.immediate);
      case Op::Load:
      case Op::Store: return variant(access_variant(instruction, key.type));
      case Op::LoadFirst:
      case Op::StoreFirst:
        if (is_literal) return number == key.lanes ? nullptr : variant_or_general(number);
        break;
      case Op::LoadRepeated: return variant(number);
      case Op::LoadNarrow:
      case Op::StoreNarrow: return is_literal ? variant_or_general(number) : table_.find(key);
      case Op::LoadIndexed:
        if (bytes_of(function_[instruction.operands[0]].type.element) != bytes_of(key.type)) return nullptr;
        break;
      default: break;
    }
    return table_.find(key);
  }

  /// One instruction that does the work of this one and of an operand, if the target has it.
  std::optional<Instruction> fused(const Instruction& instruction) const {
    const std::vector<Id>& operands = instruction.operands;
    const ValueType type = instruction.type;
    const auto if_present = [&](Op op, std::vector<Id> ids, int64_t immediate = 0) {
      Instruction both{.op = op, .type = type, .operands = std::move(ids), .immediate = immediate};
      return table_.find(general_key(both)) != nullptr ? std::optional(std::move(both)) : std::nullopt;
    };
    const bool is_signed_dot = instruction.op == Op::Dot && instruction.immediate == 1;
    if (instruction.op == Op::Fma || is_signed_dot) {
      const int first = is_signed_dot ? 1 : 0;
      for (const auto& [splat, other] : {std::pair(first + 1, first), {first, first + 1}}) {
        const Instruction& factor = function_[operands[splat]];
        if (!can_see_through(factor, Op::SplatLane) && !(is_signed_dot && can_see_through(factor, Op::Splat)))
          continue;
        const Id source = factor.operands[0];
        return is_signed_dot
                   ? if_present(Op::DotLane, {operands[0], operands[other], source}, factor.immediate)
                   : if_present(Op::FmaLane, {operands[other], source, operands[2]}, factor.immediate);
      }
    }
    // Nearest saturates only where Cast is one instruction too.
    const bool converts = instruction.op == Op::Truncate ||
                          (instruction.op == Op::Cast && table_.find(general_key(instruction)) != nullptr);
    if (converts && can_see_through(function_[operands[0]], Op::Round))
      return if_present(Op::Nearest, function_[operands[0]].operands);
    return std::nullopt;
  }

 private:
  /// Whether `value` is an `op` whose operand can be read later: a variable may have been assigned since.
  bool can_see_through(const Instruction& value, Op op) const {
    if (value.op != op) return false;
    const Instruction& source = function_[value.operands[0]];
    return source.op != Op::Variable && (op == Op::Splat || source.type == value.type);
  }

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
        builder_(source.name, source.role, source.result),
        values_(source.instructions.size()) {}

  Function run() {
    for (const Id id : source_.parameters)
      values_[id] = builder_.parameter(source_[id].name, source_[id].type);
    copy_block(source_.body);
    Function result = builder_.finish();
    result.comment = source_.comment;
    result.target = source_.target;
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
      } else if (const std::optional<Instruction> both = RowFinder(source_, table_).fused(instruction)) {
        values_[id] = copy(*both);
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

bool has_optional_features(const Target& target) {
  return target.architecture == Architecture::X86 || target.has("dotprod");
}

Module select_instructions(Module module, const Target& target) {
  // On x86 the compiler may use the target's features for any code in a kernel, so they are always needed.
  bool needs_features = target.architecture == Architecture::X86;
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
    const Target baseline{.architecture = own.architecture};
    select_function(function, table_for(function.role == Function::Role::Kernel ? own : baseline), cpu_check);
    needs_features = needs_features || uses_optional_feature(function);
  }
  return module;
}

}  // namespace onnx2cpp::kernel
