#include <fmt/format.h>

#include <algorithm>

#include "codegen/ir/kernel.h"

namespace onnx2cpp::kernel {
namespace {

bool is_well_typed(const Function& function, const Instruction& instruction) {
  const auto type = [&](int position) { return function[instruction.operands.at(position)].type; };
  const Op op = instruction.op;
  const int count = length(instruction.operands);
  const ValueType index = number(Type::Index);
  const ValueType mask = number(Type::Bool, instruction.type.lanes);
  const ValueType word = number(Type::Int32);
  const auto has_words = [&](int operands, int lanes) {
    return count == operands && instruction.type == number(Type::Int32, lanes) &&
           std::ranges::all_of(instruction.operands,
                               [&](Id id) { return function[id].type == instruction.type; });
  };
  const auto immediate_is_below = [&](int limit) {
    return instruction.immediate >= 0 && instruction.immediate < limit;
  };

  if (op == Op::Cast || op == Op::Bitcast) return count == 1 && type(0).lanes == instruction.type.lanes;
  if (op == Op::Select)
    return count == 3 && type(0) == mask && type(1) == instruction.type && type(2) == type(1);
  if (is_scalar_op(op)) {
    const auto scalar_op = static_cast<onnx2cpp::Op>(op);
    return count == arity(scalar_op) && type(0) == type(count - 1) && accepts(scalar_op, type(0).element) &&
           instruction.type == (is_comparison(scalar_op) ? mask : type(0));
  }
  if (op == Op::LoadHalf && (type(0).element != Type::UInt16 || instruction.type.element != Type::Float32))
    return false;
  if (op >= Op::Load && op <= Op::Prefetch) {
    const bool writes = op >= Op::Store && op <= Op::StoreStrided;
    return type(1) == index && (writes ? type(0).kind == ValueType::Kind::Pointer : type(0).is_pointer());
  }
  switch (op) {
    case Op::Fma:
      return count == 3 && type(0) == instruction.type && type(1) == type(0) && type(2) == type(0);
    case Op::DotAll:
      return count == 3 && instruction.type == word && type(0) == word && type(1).element == Type::Int32 &&
             type(2) == type(1);
    case Op::WidenPair: return has_words(1, 1) && immediate_is_below(2);
    case Op::WidenPairAdd: return has_words(2, 1) && immediate_is_below(2);
    case Op::DualMultiplyAdd: return has_words(3, 1);
    case Op::HalfMultiplyAdd: return has_words(3, 1) && immediate_is_below(4);
    case Op::FmaFloat16:
    case Op::MultiplyHighAdd: return has_words(3, instruction.type.lanes);
    case Op::DotPairs: return has_words(4, instruction.type.lanes);
    case Op::PackHalves:
    case Op::AddHalves:
    case Op::PackBytes: return has_words(2, instruction.type.lanes);
    case Op::Splat: return type(0) == number(instruction.type.element);
    case Op::Pack: return count == instruction.type.lanes;
    case Op::Extract:
    case Op::SplatLane: return instruction.immediate < type(0).lanes;
    case Op::Variable: return type(0) == instruction.type;
    case Op::Assign: return function[instruction.operands[0]].op == Op::Variable && type(0) == type(1);
    case Op::For: return type(0) == index && type(1) == index && instruction.immediate > 0;
    case Op::If: return type(0) == number(Type::Bool);
    case Op::Parallel: return count >= 2 && type(0).is_pointer() && type(1) == number(Type::Int32);
    case Op::Return: return type(0) == function.result;
    default: return true;
  }
}

void verify_block(const Function& function, const Block& block, std::vector<bool>& visible) {
  for (const Id id : block) {
    const Instruction& instruction = function[id];
    const bool in_scope = std::ranges::all_of(instruction.operands, [&](Id operand) {
      const Op op = function[operand].op;
      return visible[operand] || op == Op::Literal || op == Op::Parameter || op == Op::Global;
    });
    if (!in_scope || !is_well_typed(function, instruction)) {
      bug(fmt::format("{} in {} has an operand {}", name_of(instruction.op), function.name,
                      in_scope ? "of the wrong type" : "that is out of scope"));
    }
    visible[id] = true;
    verify_block(function, instruction.body, visible);
    verify_block(function, instruction.otherwise, visible);
    if (instruction.op == Op::For) visible[id] = false;
  }
  for (const Id id : block) visible[id] = false;
}

}  // namespace

void verify(const Function& function) {
  std::vector<bool> visible(function.instructions.size());
  verify_block(function, function.body, visible);
}

}  // namespace onnx2cpp::kernel
