#include "codegen/select/find_row.h"

#include <algorithm>

namespace onnx2cpp::kernel {
namespace {

RowKey general_key(const Function& function, const Instruction& instruction) {
  const Op op = instruction.op;
  const auto operand = [&](int position) { return function[instruction.operands[position]].type; };
  ValueType type = instruction.type;
  if (op == Op::Prefetch) return {op, operand(0).element, operand(0).element};
  if (op == Op::DotAll) type = operand(1);
  if (is_access(op) && has_effect(op)) type = operand(2);
  if (op == Op::LoadNarrow || op == Op::StoreNarrow)
    type.element = operand(0).element == Type::Bool ? Type::UInt8 : operand(0).element;
  if (type.is_pointer()) type = number(Type::Index);
  if (is_access(op) || op == Op::Select || instruction.operands.empty()) {
    return {op, type.element, type.element, type.lanes};
  }
  return {op, operand(0).element, type.element, std::max(type.lanes, operand(0).lanes)};
}

int access_variant(const Function& function, const Instruction& instruction, Type type) {
  const Instruction& address = function[instruction.operands[0]];
  if (address.op == Op::Global && address.type.kind == ValueType::Kind::Pointer) return kAtomic;
  // Only a kernel promises to read each byte as one type.
  const bool is_typed = function.role == Function::Role::Kernel && address.type.element == type;
  return is_typed ? kGeneral : kAsBytes;
}

/// Whether `count` is masked by a literal, so that it is less than `width` and not negative.
bool is_masked_below(const Function& function, const Instruction& count, int width) {
  return count.op == Op::And && std::ranges::any_of(count.operands, [&](Id id) {
           return function[id].op == Op::Literal && function[id].literal.bits < static_cast<uint64_t>(width);
         });
}

}  // namespace

const Spelling* find_row(const Function& function, const Instruction& instruction, const Table& table) {
  const RowKey key = general_key(function, instruction);
  const auto variant = [&](int64_t which) {
    RowKey narrowed = key;
    narrowed.variant = static_cast<int>(which);
    return table.find(narrowed);
  };
  const auto variant_or_general = [&](int64_t which) {
    return variant(which) ? variant(which) : table.find(key);
  };
  const Instruction& last =
      instruction.operands.empty() ? instruction : function[instruction.operands.back()];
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
      if (is_masked_below(function, last, width)) return variant(kInRange);
      return number > 0 && number < width ? variant(kByLiteral) : nullptr;
    }
    case Op::SaturateSigned:
    case Op::SaturateUnsigned: return variant(length(instruction.operands) == 2 ? kByLiteral : kGeneral);
    case Op::DotLane: return variant(last.type.lanes == 1 ? kByScalar : kGeneral);
    case Op::WorkItem:
    case Op::Dot:
    case Op::WidenPair:
    case Op::WidenPairAdd:
    case Op::HalfMultiplyAdd: return variant(instruction.immediate);
    case Op::FmaLane:
    case Op::Cpuid:
    case Op::SplatLane:
    case Op::Extract: return variant_or_general(instruction.immediate);
    case Op::Load:
    case Op::Store: return variant(access_variant(function, instruction, key.type));
    case Op::LoadFirst:
    case Op::StoreFirst:
      if (is_literal) return number == key.lanes ? nullptr : variant_or_general(number);
      break;
    case Op::LoadRepeated: return variant(number);
    case Op::LoadNarrow:
    case Op::StoreNarrow: return is_literal ? variant_or_general(number) : table.find(key);
    case Op::LoadIndexed:
      if (bytes_of(function[instruction.operands[0]].type.element) != bytes_of(key.type)) return nullptr;
      break;
    default: break;
  }
  return table.find(key);
}

}  // namespace onnx2cpp::kernel
