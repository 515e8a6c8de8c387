// Quantizing a float: one multiply-add, one clamp and one rounding, as close to its producer as can be.
#include <algorithm>
#include <cmath>

#include "compiler/ir/evaluator.h"
#include "compiler/passes/fixed_point.h"
#include "compiler/passes/quantized_values.h"

namespace onnx2cpp::passes {
namespace {

using namespace ir;

/// Adding this to a small float rounds it, ties to even, and leaves the integer in the low bits of the sum.
constexpr double kRounder = 1.5 * (1 << 23);

std::optional<double> number_in(Value x) {
  const std::optional<Scalar> value = uniform_value(*x.node);
  return value ? std::optional(value->as_double()) : std::nullopt;
}

/// Takes `x op number` apart.
std::optional<double> peel(Value& x, Op op) {
  const std::optional<double> number = x.node->is_map(op) ? number_in(x.operand(1)) : std::nullopt;
  if (number) x = x.operand(0);
  return number;
}

bool is_constant(Value x) { return viewed(*x.node).is<Constant>(); }

/// Whether it is `(sum + constant) * constant`, for a sum of products of codes.
bool is_scaled_product(Value x) {
  if (!x.node->is_map(Op::Mul) || !is_constant(x.operand(1))) return false;
  x = x.operand(0);
  if (x.node->is_map(Op::Cast)) x = x.operand(0);
  if (x.node->is_map(Op::Add) && is_constant(x.operand(1))) x = x.operand(0);
  return x.node->is<Contract>() && bytes_of(x.operand(0).type()) == 1;
}

/// `sum * factor + bias` as `(sum + whole) * factor`, where the sum is of products of codes and the bias was
/// stored as an integer for that. The sum can then start from it.
Value with_whole_bias(Value steps) {
  constexpr double kLargestBias = 1 << 23;
  if (!steps.node->is_map(Op::Add) || !is_scaled_product(steps.operand(0)) || !is_constant(steps.operand(1)))
    return steps;
  const Value bias = steps.operand(1);
  const Value factor = steps.operand(0).operand(1);
  Value sum = steps.operand(0).operand(0);
  if (sum.node->is_map(Op::Cast)) sum = sum.operand(0);
  const bool has_start = sum.node->is_map(Op::Add);
  const Value product = has_start ? sum.operand(0) : sum;
  const Value ratio = cast(bias, Type::Float64) / cast(factor, Type::Float64);
  const auto is_whole = [](double x) {
    return std::abs(x) < kLargestBias && std::abs(x - std::round(x)) <= std::abs(x) * 0x1p-21;
  };
  if (!is_known(viewed(*ratio.node)) ||
      !std::ranges::all_of(known_values(viewed(*ratio.node)).to_doubles(), is_whole))
    return steps;
  const Value whole = cast(apply(Op::Round, {ratio}), sum.type());
  return cast(product + (has_start ? sum.operand(1) + whole : whole), Type::Float32) * factor;
}

/// Makes codes = clamp(round(x / scale), low, high) + zero_point.
struct Quantizer {
  const Candidate& candidate;
  const Target& target;
  Type type;
  double low, high;  // In steps from the zero point.
  double zero_point;
  double scale = 1;
  bool in_integers = false;

  /// Moves the quantization before whatever only rearranges or joins floats, so that those are never stored.
  Value operator()(Value x) const {
    if (const std::optional<Value> codes = existing_codes(x)) return *codes;
    const Node& node = *x.node;
    if (candidate.is_shared(x)) return from_steps(in_steps(x));
    for (const Op op : {Op::Max, Op::Min}) {
      Value inner = x;
      const std::optional<double> bound = peel(inner, op);
      if (!bound || std::isnan(*bound)) continue;
      Quantizer narrower = *this;
      (op == Op::Max ? narrower.low : narrower.high) =
          std::clamp<double>(static_cast<float>(*bound / scale), low, high);
      return narrower(inner);
    }
    const bool keeps_size =
        node.is<View, Merge>() && element_count(node.shape) == element_count(x.operand(0).shape());
    if (!node.is<Concat>() && !keeps_size) return from_steps(in_steps(x));
    Values parts;
    for (int k = 0; k < length(node.operands); ++k) parts.push_back((*this)(x.operand(k)));
    return x.builder->add(node.primitive, type, node.shape, parts);
  }

  /// Where x only moves or picks among values that were dequantized with these very parameters.
  std::optional<Value> existing_codes(Value x) const {
    const Node& node = *x.node;
    if (bytes_of(type) > 1 || high - low < 255) return std::nullopt;
    if (std::optional<Quantized> source = as_quantized(x)) {
      source = with_code_type(*source, type);
      const bool same = (source->scale ? number_in(source->scale) : 1) == scale &&
                        number_in(source->zero_point) == zero_point;
      return same ? std::optional(source->codes) : std::nullopt;
    }
    if (!node.is<View, Merge, Gather>() && !(node.is<Reduce>() && node.as<Reduce>()->combine == Op::Max))
      return std::nullopt;
    const std::optional<Value> codes = existing_codes(x.operand(0));
    if (!codes) return std::nullopt;
    Values operands{*codes};
    for (int k = 1; k < length(node.operands); ++k) operands.push_back(x.operand(k));
    return x.builder->add(node.primitive, type, node.shape, operands);
  }

  /// x / scale, where constants in x can absorb the division.
  std::optional<Value> absorbed(Value x) const {
    if (is_constant(x)) return x / scale;
    if (x.node->is_map(Op::Mul) && is_constant(x.operand(1)) &&
        (!candidate.is_shared(x) || as_quantized(x))) {
      return x.operand(0) * (x.operand(1) / scale);
    }
    if (!x.node->is_map(Op::Add) || candidate.is_shared(x)) return std::nullopt;
    const std::optional<Value> left = absorbed(x.operand(0));
    const std::optional<Value> right = left ? absorbed(x.operand(1)) : std::nullopt;
    return right ? std::optional(*left + *right) : std::nullopt;
  }

  Value in_steps(Value x) const {
    const std::optional<Value> steps = scale == 1 ? x : absorbed(x);
    return steps ? *steps : x / scale;
  }

  Value from_steps(Value steps) const {
    if (const auto rounded = in_integers ? round_in_integers(steps, std::llround(zero_point)) : std::nullopt)
      return cast(clip(*rounded, std::nearbyint(low) + zero_point, std::nearbyint(high) + zero_point), type);
    steps = with_whole_bias(steps);
    const double least = std::nearbyint(low);
    const double greatest = std::nearbyint(high);
    if (in_integers && target.max_lanes > 1 && type == Type::Int8 && greatest - least == UINT8_MAX &&
        is_scaled_product(steps)) {
      // Helium is slow to clamp floats, but its conversion saturates, and leaves the code in the top byte.
      constexpr double kTopByte = 1 << 24;
      const Value scaled = steps.operand(0) * (steps.operand(1) * kTopByte);
      return cast(cast(scaled + (zero_point + 0.5) * kTopByte, Type::Int32) >> 24, type);
    }
    if (target.saturating_packs || (target.is_microcontroller() && target.max_lanes > 1))
      return cast(clip(cast(apply(Op::Round, {steps}), Type::Int32), least, greatest) + zero_point, type);
    // An even zero point leaves ties as they are, so it can be added while rounding.
    const double odd_part = std::fmod(zero_point, 2);
    return cast(bitcast(clip(steps, low, high) + (kRounder + zero_point - odd_part), Type::Int32) + odd_part,
                type);
  }
};

}  // namespace

std::optional<Value> requantize(const Candidate& candidate, const Target& target, bool in_integers) {
  const Node& node = candidate.node;
  if (!node.is_map(Op::Cast) || !is_integer(node.type) || bytes_of(node.type) > 2 ||
      candidate.operands[0].type() != Type::Float32) {
    return std::nullopt;
  }
  const Type type = bytes_of(node.type) == 1 ? activation_type(target) : node.type;
  const auto with_sign = [&](Value codes) { return codes.type() == node.type ? codes : flip_sign(codes); };
  Value x = candidate.operands[0];
  const std::optional<double> high = peel(x, Op::Min);
  const std::optional<double> low = peel(x, Op::Max);
  const double zero_point = peel(x, Op::Add).value_or(0);
  const auto is_code = [&](std::optional<double> value) {
    return value && Scalar::from_double(node.type, *value).as_double() == *value;
  };
  if (!is_code(low) || !is_code(high) || !is_code(zero_point) || *low > *high) return std::nullopt;
  if (!x.node->is_map(Op::Round)) {
    // The zero point is not one number. Within the clamp, casting needs none of its care for the range.
    const bool is_whole = x.node->is_map(Op::Add) && x.operand(0).node->is_map(Op::Round) &&
                          viewed(*x.operand(1).node).is_map(Op::Cast) &&
                          is_integer(viewed(*x.operand(1).node).operands[0]->type);
    return is_whole && zero_point == 0
               ? std::optional(Quantizer{candidate, target, node.type, *low, *high, 0}.from_steps(x))
               : std::nullopt;
  }

  const double shift = type == node.type ? 0 : (type == Type::UInt8 ? 128 : -128);
  Quantizer quantizer{candidate, target, type, *low - zero_point, *high - zero_point, zero_point + shift};
  quantizer.in_integers = in_integers;
  Value steps = x.operand(0);
  Value real = steps;
  if (const std::optional<double> scale = peel(real, Op::Div); scale && *scale > 0 && std::isfinite(*scale)) {
    quantizer.scale = *scale;
    steps = real;
  }
  return with_sign(quantizer(steps));
}

}  // namespace onnx2cpp::passes
