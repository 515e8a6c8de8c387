#include "compiler/passes/fixed_point.h"

#include <algorithm>
#include <cmath>

#include "compiler/ir/evaluator.h"
#include "compiler/passes/quantized_values.h"

namespace onnx2cpp::passes {
namespace {

using namespace ir;

/// Sums stay below this, which leaves room to add a bias or to round.
constexpr double kRoom = 1 << 30;

/// The greatest magnitude in a value that repeats a constant.
double magnitude(Value x) {
  double largest = 0;
  for (const double each : known_values(viewed(*x.node)).to_doubles())
    largest = std::isnan(each) ? INFINITY : std::max(largest, std::abs(each));
  return largest;
}

bool is_constant(Value x) { return is_known(viewed(*x.node)); }

/// A bound on the magnitude of an integer.
double bound_of(Value x) {
  const Node& node = *x.node;
  if (is_constant(x)) return magnitude(x);
  if (bytes_of(x.type()) < 4) return std::ldexp(1, 8 * bytes_of(x.type()) - (is_unsigned(x.type()) ? 0 : 1));
  if (node.is_map(Op::Cast) && (is_integer(x.operand(0).type()) || x.operand(0).node->is<Contract>()))
    return bound_of(x.operand(0));
  if (node.is_map(Op::Add) || node.is_map(Op::Sub)) return bound_of(x.operand(0)) + bound_of(x.operand(1));
  if (node.is<View, Merge>()) return bound_of(x.operand(0));
  const auto* reduce = node.as<Reduce>();
  if (reduce != nullptr && reduce->combine == Op::Add)
    return bound_of(x.operand(0)) * static_cast<double>(element_count(reduce->window).max());
  // The data of a product is 8-bit codes, less their zero point at most.
  if (const auto* contract = node.as<Contract>();
      contract != nullptr && node.operands[1]->type == Type::Int8 && bytes_of(node.operands[0]->type) <= 2)
    return 255.0 * 128 * static_cast<double>(element_count(contract->window).max());
  return INFINITY;
}

/// The sum of Int32 values times Float64 constants, and of one more such constant.
struct Linear {
  std::vector<std::pair<Value, Value>> terms;
  Value offset;
};

std::optional<Linear> as_linear(Value x, int depth = 0) {
  constexpr int kDeepest = 10;
  const Node& node = *x.node;
  const auto number = [&](double value) {
    return full(*x.builder, Scalar::from_double(Type::Float64, value), x.shape());
  };
  if (is_constant(x)) return Linear{{}, cast(x, Type::Float64)};
  if (node.is_map(Op::Cast) && is_integer(x.operand(0).type()) && bytes_of(x.operand(0).type()) <= 4)
    return Linear{{{cast(x.operand(0), Type::Int32), number(1)}}, number(0)};
  const auto* reduce = node.as<Reduce>();
  const bool scales = (node.is_map(Op::Mul) || node.is_map(Op::Div)) && is_constant(x.operand(1));
  const bool adds = node.is_map(Op::Add) || node.is_map(Op::Sub);
  if (depth == kDeepest ||
      !(scales || adds || node.is<View>() || (reduce != nullptr && reduce->combine == Op::Add)))
    return std::nullopt;
  std::optional<Linear> sum = as_linear(x.operand(0), depth + 1);
  if (!sum) return std::nullopt;
  if (adds) {
    const std::optional<Linear> other = as_linear(x.operand(1), depth + 1);
    if (!other) return std::nullopt;
    const double sign = node.is_map(Op::Add) ? 1 : -1;
    for (const auto& [value, factor] : other->terms) sum->terms.emplace_back(value, factor * sign);
    return Linear{sum->terms, sum->offset + other->offset * sign};
  }
  const auto same_step = [&](Value each) {
    return scales ? apply(node.as<Map>()->op, {each, cast(x.operand(1), Type::Float64)})
                  : x.builder->add(node.primitive, each.type(), x.shape(), {each});
  };
  if (reduce != nullptr) {
    const std::optional<Scalar> factor =
        sum->terms.size() == 1 ? uniform_value(*sum->terms[0].second.node) : std::nullopt;
    if (!factor || uniform_value(*sum->offset.node) != Scalar{Type::Float64, 0}) return std::nullopt;
    return Linear{{{same_step(sum->terms[0].first), number(factor->as_double())}}, number(0)};
  }
  for (auto& [value, factor] : sum->terms) {
    if (!scales) value = same_step(value);
    factor = same_step(factor);
  }
  return Linear{sum->terms, same_step(sum->offset)};
}

Value whole(Value x) { return cast(apply(Op::Round, {x}), Type::Int32); }

/// For small integers, such as the codes that an Add takes: plain products, with `bits` of fraction.
std::optional<Value> by_low_products(const Linear& sum) {
  constexpr int kFewestSpareBits = 9;  // Which keep the error from rounding the factors far below a step.
  double largest = magnitude(sum.offset) + 1;
  double integers = 0;
  for (const auto& [value, factor] : sum.terms) {
    largest += bound_of(value) * magnitude(factor);
    integers += bound_of(value);
  }
  if (!std::isfinite(largest) || !std::isfinite(integers)) return std::nullopt;
  const int bits = std::ilogb(kRoom / largest);
  if (bits < std::ilogb(std::max(integers, 1.0)) + kFewestSpareBits) return std::nullopt;
  Value total = whole(sum.offset * std::ldexp(1, bits));
  std::vector<std::pair<Value, Value>> terms = sum.terms;
  for (auto& [value, factor] : terms) {
    factor = whole(factor * std::ldexp(1, bits));
    if (!value.node->is_map(Op::Sub) || !is_constant(value.operand(1))) continue;
    total = total - value.operand(1) * factor;
    value = value.operand(0);
  }
  for (const auto& [value, factor] : terms) total = value * factor + total;
  return total >> bits;
}

/// For the sum of a product: the high word of one multiplication, and a shift.
std::optional<Value> by_high_product(const Linear& sum, double to_nearest) {
  constexpr int kMostBits = 20;
  if (sum.terms.size() != 1) return std::nullopt;
  auto [value, factor] = sum.terms[0];
  const double largest = std::max(magnitude(factor), 0x1p-40);
  const double steps = magnitude(sum.offset) + std::abs(to_nearest) + 1;
  if (!std::isfinite(largest) || steps > kRoom / 4) return std::nullopt;
  // A factor that is not small enough to leave a fraction in the high word needs the integer shifted up
  // first.
  const int spare = std::ilogb(0.499 / largest);
  const int lift = std::max(1 - spare, 0);
  const int bits = std::min({spare + lift, kMostBits, std::ilogb(kRoom / steps)});
  const double room = std::ldexp(kRoom, -lift);
  if (bound_of(value) > room) return std::nullopt;

  // The bias joins the integer, which keeps its fraction exact. What is left is then the same in most
  // channels.
  const Value multiplier = apply(Op::Round, {factor * std::ldexp(1, 32 + bits - lift)});
  const Value exact_factor = multiplier * std::ldexp(1, lift - bits - 32);
  const Value bias = apply(
      Op::Round, {clip(select(equal(multiplier, 0), 0, sum.offset / exact_factor), -room / 2, room / 2)});
  value = value.node->is_map(Op::Add) && is_constant(value.operand(1))
              ? value.operand(0) + (value.operand(1) + whole(bias))
              : value + whole(bias);
  if (lift > 0) value = value << lift;
  const Value rest = whole((sum.offset - bias * exact_factor + to_nearest) * std::ldexp(1, bits));
  return (apply(Op::MultiplyHigh, {value, whole(multiplier)}) + rest) >> bits;
}

/// exp(x - max) / sum / scale for dequantized codes x, from tables of the powers.
std::optional<Value> softmax_of_codes(Value steps) {
  constexpr int kCodes = 256;
  const std::optional<Scalar> scale =
      steps.node->is_map(Op::Div) ? uniform_value(*steps.operand(1).node) : std::nullopt;
  if (!scale || !steps.operand(0).node->is_map(Op::Mul)) return std::nullopt;
  Builder& builder = *steps.builder;
  const Value powers = steps.operand(0).operand(0);
  const Value shares = steps.operand(0).operand(1);
  const Node& reciprocal = viewed(*shares.node);
  if (!powers.node->is_map(Op::Exp) || !powers.operand(0).node->is_map(Op::Sub) || !shares.node->is<View>() ||
      !reciprocal.is_map(Op::Div) ||
      uniform_value(*reciprocal.operands[0]) != Scalar::from_double(Type::Float32, 1))
    return std::nullopt;
  const Node& sum = *reciprocal.operands[1];
  const Value x = powers.operand(0).operand(0);
  const Value spread = powers.operand(0).operand(1);
  const Node& greatest = viewed(*spread.node);
  const std::optional<Quantized> source = as_quantized(x);
  if (!sum.is<Reduce>() || sum.operands[0] != powers.node || sum.as<Reduce>()->combine != Op::Add ||
      !source || !source->scale || spread.node->primitive != shares.node->primitive ||
      !greatest.is<Reduce>() || greatest.operands[0] != x.node ||
      *greatest.as<Reduce>() != Reduce{Op::Max, sum.as<Reduce>()->window, sum.as<Reduce>()->map} ||
      !uniform_value(*source->zero_point.node))
    return std::nullopt;
  const std::optional<Scalar> step = uniform_value(*source->scale.node);
  const double one = kRoom / std::max(1 / scale->as_double(),
                                      static_cast<double>(element_count(sum.as<Reduce>()->window).max()));
  if (!step || !(step->as_double() > 0) || !(one >= 1 << 16)) return std::nullopt;

  const auto across = [&](const Node& reduce, Value each) {
    return builder.add(shares.node->primitive, Type::Int32, x.shape(),
                       {builder.add(reduce.primitive, Type::Int32, reduce.shape, {each})});
  };
  const Value codes = cast(source->codes, Type::Int32);
  const Value below = across(greatest, codes) - codes;
  const Value table = whole(exp(cast(builder.index(kCodes), Type::Float64) * -step->as_double()) * one);
  const Value power = take(table, below, 0);
  const Value total = across(sum, power);
  const double codes_in_one = 1 / scale->as_double();
  const Value scaled = codes_in_one == std::round(codes_in_one)
                           ? power * codes_in_one
                           : take(whole(cast(table, Type::Float64) * codes_in_one), below, 0);
  return (scaled + (total >> 1)) / total;
}

}  // namespace

std::optional<Value> round_in_integers(Value steps, int64_t zero_point) {
  if (const std::optional<Value> codes = softmax_of_codes(steps)) return *codes + zero_point;
  const std::optional<Linear> sum = as_linear(steps);
  const auto has_constants = [](const Linear& each) {
    return is_constant(each.offset) &&
           std::ranges::all_of(each.terms, [](const auto& term) { return is_constant(term.second); });
  };
  if (!sum || !has_constants(*sum)) return std::nullopt;
  const double to_nearest = static_cast<double>(zero_point) + 0.5;
  if (const std::optional<Value> rounded = by_low_products({sum->terms, sum->offset + to_nearest}))
    return rounded;
  return by_high_product(*sum, to_nearest);
}

}  // namespace onnx2cpp::passes
