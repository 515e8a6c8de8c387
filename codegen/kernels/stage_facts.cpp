#include "codegen/kernels/stage_facts.h"

#include <algorithm>
#include <limits>

namespace onnx2cpp::kernel {
namespace {

using ir::Expression;
using Kind = Expression::Kind;

bool fits_lane(Type type) { return bytes_of(type) <= 4; }

double cost_of(Op op) {
  switch (op) {
    case Op::Div:
    case Op::Sqrt: return 4;
    case Op::Exp:
    case Op::Sigmoid: return 7;
    case Op::Expm1:
    case Op::Log:
    case Op::Log1p:
    case Op::Tanh:
    case Op::Erf:
    case Op::Atan: return 12;
    case Op::Sin:
    case Op::Cos:
    case Op::Rem:
    case Op::Pow: return 30;
    default: return 0.5;
  }
}

}  // namespace

StageFacts::StageFacts(const ir::Stage& stage, const std::vector<ir::Buffer>& buffers, const Target& target)
    : stage(stage),
      buffers(buffers),
      target(target),
      in_terms_(stage.formula.size()),
      in_epilogue_(stage.formula.size()),
      use_counts_(stage.formula.size()) {
  for (int axis = 0; axis < stage.rank(); ++axis) varies_.push_back(stage.varies_along(axis));
  in_epilogue_.back() = true;
  for (const int lookup : stage.output_lookups) in_epilogue_[lookup] = true;
  for (int i = length(stage.formula) - 1; i >= 0; --i) {
    const bool reduces = stage.formula[i].is_reduction();
    for (const int operand : stage.formula[i].operands) {
      ++use_counts_[operand];
      if (reduces || in_terms_[i]) in_terms_[operand] = true;
      if (!reduces && in_epilogue_[i]) in_epilogue_[operand] = true;
    }
  }
}

std::vector<int> StageFacts::loads(Part part) const {
  std::vector<int> found;
  for (int i = 0; i < length(stage.formula); ++i) {
    if (stage.formula[i].kind == Kind::Load && is_in(part, i)) found.push_back(i);
  }
  return found;
}

bool StageFacts::is_contiguous(int load, int axis) const {
  const int group = buffer_of(load).type == Type::UInt16 ? 2 : 4;
  return stride(load, axis) == (is_word_of_bytes(load) ? group : 1) &&
         std::ranges::none_of(stage.formula[load].operands, [&](int lookup) { return varies(lookup, axis); });
}

bool StageFacts::has_aligned_groups(int load) const {
  const ir::Affine& address = stage.formula[load].location.address;
  const ir::Buffer& buffer = buffer_of(load);
  bool is_aligned = target.is_microcontroller() && is_word_of_bytes(load) &&
                    buffer.kind == ir::Buffer::Kind::Workspace && exact_div(address.offset(), 4) &&
                    (buffer.ring_rows == 0 || exact_div(buffer.row_pitch, 4));
  for (int axis = 0; axis < stage.rank(); ++axis)
    is_aligned = is_aligned && exact_div(address.stride(axis), 4);
  return is_aligned;
}

bool StageFacts::is_contraction() const {
  return stage.reduction() >= 0 && stage.formula[stage.reduction()].kind == Kind::Contract;
}

std::optional<std::pair<int, int>> StageFacts::single_bytes() const {
  if (!target.dot_product || !is_contraction() || stage.formula[stage.reduction()].type != Type::Int32)
    return std::nullopt;
  const auto widened = [&](int k, Type from) {
    const Expression& value = stage.formula[stage.formula[stage.reduction()].operands[k]];
    return value.kind == Kind::Compute && value.op == Op::Cast &&
                   stage.formula[value.operands[0]].type == from
               ? value.operands[0]
               : -1;
  };
  const std::pair bytes(widened(0, target.unsigned_activations ? Type::UInt8 : Type::Int8),
                        widened(1, Type::Int8));
  return bytes.first >= 0 && bytes.second >= 0 ? std::optional(bytes) : std::nullopt;
}

std::optional<StageFacts::Clamped> StageFacts::as_clamped(int code) const {
  const Expression& narrowing = stage.formula[code];
  if (narrowing.kind != Kind::Compute || narrowing.op != Op::Cast || !is_integer(narrowing.type) ||
      bytes_of(narrowing.type) != 1)
    return std::nullopt;
  int value = narrowing.operands[0];
  const auto peel = [&](Op op) -> std::optional<int64_t> {
    const Expression& step = stage.formula[value];
    if (step.kind != Kind::Compute || step.op != op || step.type != Type::Int32 ||
        stage.formula[step.operands[1]].kind != Kind::Literal)
      return std::nullopt;
    value = step.operands[0];
    return stage.formula[step.operands[1]].literal.as_int();
  };
  const int64_t zero_point = peel(Op::Add).value_or(0);
  const std::optional<int64_t> high = peel(Op::Min);
  const std::optional<int64_t> low = peel(Op::Max);
  const auto fits = [&](std::optional<int64_t> bound) {
    return bound && Scalar::from_int(narrowing.type, *bound + zero_point).as_int() == *bound + zero_point;
  };
  if (!fits(low) || !fits(high) || *low > *high || std::abs(zero_point) > UINT8_MAX) return std::nullopt;
  return Clamped{value, *low, *high, zero_point};
}

int64_t StageFacts::extent(int axis) const {
  const bool ranged = stage.rows && stage.rows->axis == axis;
  return std::max<int64_t>(
      std::min(stage.space[axis].max(), ranged ? stage.rows->most : stage.space[axis].max()), 1);
}

bool StageFacts::has_fixed_extent(int axis) const {
  return stage.space[axis].is_constant() && !(stage.rows && stage.rows->axis == axis);
}

bool StageFacts::is_guarded(int axis) const {
  return axis >= 0 && std::ranges::any_of(
                          stage.guards, [&](const ir::Guard& guard) { return guard.coordinate.uses(axis); });
}

bool StageFacts::has_simple_guards() const {
  return std::ranges::all_of(stage.guards, [&](const ir::Guard& guard) {
    int outputs = 0;
    int windows = 0;
    for (int axis = 0; axis < stage.rank(); ++axis) {
      const Dim step = guard.coordinate.stride(axis);
      if (!step.is_constant() || (axis < stage.output_rank && step.value() < 0)) return false;
      if (step != 0) ++(axis < stage.output_rank ? outputs : windows);
    }
    return outputs <= 1 && windows <= 1;
  });
}

bool StageFacts::can_vectorize(Part part, int axis) const {
  if (target.max_lanes == 1 || (stage.rows && stage.rows->axis == axis)) return false;
  if (axis == stage.serial_axis ||
      std::ranges::any_of(stage.output_lookups, [&](int lookup) { return varies(lookup, axis); }) ||
      (axis < stage.output_rank && !stage.output.address.uses(axis)))
    return false;
  if (stage.reduction() >= 0 && stage.formula[stage.reduction()].type == Type::Bool) return false;
  if (part == Part::Epilogue && !fits_lane(stage.formula.back().type)) return false;
  for (int i = 0; i < length(stage.formula); ++i) {
    const Expression& value = stage.formula[i];
    if (!is_in(part, i) || !(varies(i, axis) || value.is_reduction())) continue;
    if (!fits_lane(value.type) || (value.kind == Kind::Coordinate && is_narrow(value.type))) return false;
    if (value.kind != Kind::Load) continue;
    const bool looks_up =
        std::ranges::any_of(value.operands, [&](int lookup) { return varies(lookup, axis); });
    if ((is_narrow(value.type) && looks_up) || (is_word_of_bytes(i) && !is_contiguous(i, axis))) return false;
    if (is_half(i) && !is_contiguous(i, axis) &&
        !(axis < stage.output_rank && can_repack(i) && has_fixed_extent(axis) && !is_guarded(axis)))
      return false;
    // The rows of a ring are not evenly spaced, and vectors of offsets have 32 bits.
    if (value.location.row && value.location.row->uses(axis)) return false;
    if (!is_contiguous(i, axis) && buffer_of(i).size.max() > std::numeric_limits<int32_t>::max())
      return false;
  }
  return true;
}

bool StageFacts::can_mask(Part part, int axis) const {
  const auto masks = [&](Type type) {
    return is_narrow(type) ? target.masked_narrow_access : target.masked_access;
  };
  if (part == Part::Epilogue && (stage.output.address.stride(axis) != 1 || !masks(stage.formula.back().type)))
    return false;
  return target.masked_access && std::ranges::all_of(loads(part), [&](int load) {
           return !varies(load, axis) || (is_contiguous(load, axis) && masks(stage.formula[load].type));
         });
}

bool StageFacts::can_repack(int load) const {
  const Expression& value = stage.formula[load];
  const ir::Buffer& buffer = buffer_of(load);
  if (buffer.kind != ir::Buffer::Kind::Constant || !value.operands.empty() ||
      !value.location.address.is_static())
    return false;
  Dim elements = 1;
  for (int axis = 0; axis < stage.rank(); ++axis) {
    if (varies(load, axis)) elements *= stage.space[axis];
  }
  return elements.is_constant() && always_at_most(elements, buffer.size) &&
         value.location.address.stays_within(buffer.size, stage.space);
}

bool StageFacts::is_short_list(int load) const {
  constexpr int64_t kLongest = 8;
  const int last = stage.rank() - 1;
  return last >= stage.output_rank && buffer_of(load).type == Type::Int32 && can_repack(load) &&
         extent(last) <= kLongest && stage.formula[load].location.address == ir::axis(last) &&
         !(is_contraction() && std::ranges::count(stage.formula[stage.reduction()].operands, load) > 0);
}

double StageFacts::access_cost(const Dim& stride, int64_t count, bool stores) {
  if (stride == 1 || count == 1) return stores ? 1 : 0.5;
  if (stores) return 1.5 * static_cast<double>(count);
  const bool shuffles = stride.is_constant() && stride.value() > 0 && stride.value() <= 4;
  return static_cast<double>(shuffles ? stride.value() : count);
}

double StageFacts::load_cost(int load, int axis, int64_t count) const {
  if (!varies(load, axis)) return 0.5;
  const bool looks_up =
      std::ranges::any_of(stage.formula[load].operands, [&](int lookup) { return varies(lookup, axis); });
  if (is_contiguous(load, axis)) return 0.5;
  return looks_up || is_narrow(stage.formula[load].type) ? 1.3 * static_cast<double>(count)
                                                         : access_cost(stride(load, axis), count, false);
}

double StageFacts::compute_cost(Part part) const { return compute_cost(part, -1); }

double StageFacts::compute_cost(Part part, int axis) const {
  double cost = 0;
  for (int i = 0; i < length(stage.formula); ++i) {
    const Expression& value = stage.formula[i];
    // Widening comes with the load, and is shared as that is.
    if (!is_in(part, i) || value.kind != Kind::Compute || (axis >= 0 && !varies(i, axis)) ||
        (value.op == Op::Cast && stage.formula[value.operands[0]].kind == Kind::Load))
      continue;
    cost += cost_of(value.op);
  }
  return cost;
}

double StageFacts::epilogue_cost(int axis, int64_t count) const {
  double cost = compute_cost(Part::Epilogue) +
                access_cost(axis < 0 ? 1 : stage.output.address.stride(axis), count, true);
  for (const int load : loads(Part::Epilogue)) cost += load_cost(load, axis, count);
  return cost;
}

std::string_view StageFacts::kind() const {
  const int last = stage.output_rank - 1;
  if (!stage.output_lookups.empty()) return "scatter";
  if (!stage.factors.empty()) return "Winograd transform";
  if (stage.serial_axis >= 0) return "prefix";
  if (stage.reduction() < 0) {
    const auto looks_up = [&](int load) { return !stage.formula[load].operands.empty(); };
    if (std::ranges::any_of(loads(Part::Epilogue), looks_up)) return "gather";
    if (stage.formula.size() > 1) return "elementwise";
    return varies(0, last) && !is_contiguous(0, last) ? "transpose" : "copy";
  }
  const std::vector<int> operands = loads(Part::Terms);
  const auto all_vary = [&](int axis) {
    return std::ranges::all_of(operands, [&](int load) { return varies(load, axis); });
  };
  const bool windowed = !stage.guards.empty() || stage.rank() - stage.output_rank > 1;
  if (!is_contraction()) return windowed ? "pooling" : "reduction";
  if (windowed) return last >= 0 && all_vary(last) ? "depthwise" : "convolution";
  return stage.output_rank > 1 ? "matrix product" : "matrix-vector";
}

}  // namespace onnx2cpp::kernel
