#include "codegen/select/fuse.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "codegen/select/find_row.h"

namespace onnx2cpp::kernel {

Fuser::Fuser(const Function& function, const Table& table)
    : function_(function), table_(table), last_assignments_(function.instructions.size(), -1) {
  for (Id id = 0; id < length(function.instructions); ++id) {
    if (function[id].op == Op::Assign) last_assignments_[function[id].operands[0]] = id;
  }
}

std::optional<Instruction> Fuser::fuse(const Instruction& instruction) const {
  const auto either = [](const Fused& first, const Fused& second) { return first ? first : second; };
  switch (instruction.op) {
    case Op::Fma: return either(by_lane(instruction), by_scalar(instruction));
    case Op::Dot: return instruction.immediate == 1 ? by_lane(instruction) : std::nullopt;
    case Op::Add: return either(into_sum(instruction), by_scalar(instruction));
    case Op::Sub:
    case Op::Mul: return by_scalar(instruction);
    case Op::Truncate:
    case Op::Cast: return to_nearest(instruction);
    case Op::Min:
    case Op::Max: return saturation(instruction);
    default: return std::nullopt;
  }
}

Fuser::Fused Fuser::by_lane(const Instruction& product) const {
  const std::vector<Id>& operands = product.operands;
  const bool is_dot = product.op == Op::Dot;
  const int first = is_dot ? 1 : 0;
  for (const auto& [splat, other] : {std::pair(first + 1, first), {first, first + 1}}) {
    const Instruction& factor = function_[operands[splat]];
    const bool is_lane =
        can_see_through(operands[splat], Op::SplatLane) && function_[factor.operands[0]].type == factor.type;
    if (!is_lane && !(is_dot && can_see_through(operands[splat], Op::Splat))) continue;
    const Id source = factor.operands[0];
    return is_dot ? if_present(Op::DotLane, product.type, {operands[0], operands[other], source},
                               factor.immediate)
                  : if_present(Op::FmaLane, product.type, {operands[other], source, operands[2]},
                               factor.immediate);
  }
  return std::nullopt;
}

Fuser::Fused Fuser::by_scalar(const Instruction& instruction) const {
  if (!table_.target.multiply_by_scalar || instruction.type.lanes == 1) return std::nullopt;
  const Op op = instruction.op;
  const Op fused = op == Op::Add   ? Op::AddScalar
                   : op == Op::Sub ? Op::SubScalar
                   : op == Op::Mul ? Op::MulScalar
                                   : Op::FmaScalar;
  for (const int side : {1, 0, 2}) {
    if ((side == 0 && op == Op::Sub) || side >= length(instruction.operands)) break;
    std::vector<Id> operands = instruction.operands;
    std::swap(operands[1], operands[side]);
    if (can_see_through(operands[1], Op::Splat)) {
      operands[1] = function_[operands[1]].operands[0];
    } else if (function_[operands[1]].op != Op::Literal) {
      continue;
    }
    return if_present(side == 2 ? Op::FmaOntoScalar : fused, instruction.type, std::move(operands));
  }
  return std::nullopt;
}

Fuser::Fused Fuser::into_sum(const Instruction& sum) const {
  if (is_float(sum.type.element)) return std::nullopt;
  for (const int side : {1, 0}) {
    const Id product = sum.operands[side];
    const Id other = sum.operands[1 - side];
    const std::vector<Id>& factors = function_[product].operands;
    if (can_see_through(product, Op::MultiplyHigh))
      return if_present(Op::MultiplyHighAdd, sum.type, {other, factors[0], factors[1]});
    if (can_see_through(product, Op::MulScalar))
      return if_present(Op::FmaScalar, sum.type, {factors[0], factors[1], other});
  }
  return std::nullopt;
}

Fuser::Fused Fuser::to_nearest(const Instruction& conversion) const {
  const Id rounded = conversion.operands[0];
  if (!can_see_through(rounded, Op::Round)) return std::nullopt;
  // Nearest saturates only where Cast is one instruction too.
  if (conversion.op == Op::Cast && find_row(function_, conversion, table_) == nullptr) return std::nullopt;
  return if_present(Op::Nearest, conversion.type, function_[rounded].operands);
}

Fuser::Fused Fuser::saturation(const Instruction& outer) const {
  if (outer.type != number(Type::Int32)) return std::nullopt;
  // The operand that is clamped, and the bound.
  const auto parts = [&](const Instruction& clamp) {
    const int bound = literal(clamp.operands[1]) ? 1 : 0;
    return std::pair(clamp.operands[1 - bound], literal(clamp.operands[bound]));
  };
  auto [inner, high] = parts(outer);
  if (!can_see_through(inner, outer.op == Op::Min ? Op::Max : Op::Min)) return std::nullopt;
  auto [x, low] = parts(function_[inner]);
  if (outer.op == Op::Max) std::swap(low, high);
  if (!low || !high || *high < 1 || !std::has_single_bit(static_cast<uint64_t>(*high + 1)))
    return std::nullopt;
  if (*low != 0 && *low != -*high - 1) return std::nullopt;

  std::vector<Id> operands = {x};
  if (can_see_through(x, Op::ShiftRight)) {
    const int64_t shift = literal(function_[x].operands[1]).value_or(0);
    if (shift > 0 && shift < 32) operands = function_[x].operands;
  }
  const auto bits = static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(*high - *low)));
  return if_present(*low == 0 ? Op::SaturateUnsigned : Op::SaturateSigned, outer.type, operands, bits);
}

Fuser::Fused Fuser::if_present(Op op, ValueType type, std::vector<Id> operands, int64_t immediate) const {
  Instruction both{.op = op, .type = type, .operands = std::move(operands), .immediate = immediate};
  return find_row(function_, both, table_) != nullptr ? std::optional(std::move(both)) : std::nullopt;
}

bool Fuser::can_see_through(Id id, Op op) const {
  // Ids follow the order of the code, and a loop that goes back before `id` computes it again.
  return function_[id].op == op && std::ranges::all_of(function_[id].operands, [&](Id operand) {
           return last_assignments_[operand] < id;
         });
}

std::optional<int64_t> Fuser::literal(Id id) const {
  return function_[id].op == Op::Literal ? std::optional(function_[id].literal.as_int()) : std::nullopt;
}

}  // namespace onnx2cpp::kernel
