// Float32 functions without branches or calls, for scalars and vectors alike.
//
// Polynomials are minimax fits of the function and over the range that their comments give. Nothing here
// depends on whether the C++ compiler fuses a multiplication with an addition.
#include <array>
#include <bit>
#include <limits>
#include <numbers>
#include <vector>

#include "codegen/select/expand.h"

namespace onnx2cpp::kernel {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kLog2E = std::numbers::log2e;
constexpr double kLn2 = std::numbers::ln2;
/// The first bits of ln 2: its product with an exponent is exact.
constexpr double kLn2High = 0.693359375;
/// Adding this rounds a small float to a whole number, and leaves that in the low bits of the sum.
constexpr double kRounder = 0x1.8p23;
constexpr int kBias = 127;
constexpr int kFractionBits = 23;
constexpr uint32_t kFractionMask = 0x7fffff;
constexpr uint32_t kSignBit = 0x80000000;
constexpr uint32_t kBitsOfOne = 0x3f800000;

Value bits(Value x) { return bitcast(x, Type::UInt32); }
Value from_bits(Value x) { return bitcast(x, Type::Float32); }
Value signed_to_float(Value x) { return cast(bitcast(x, Type::Int32), Type::Float32); }
Value truncated(Value x) { return bits(x.builder->convert(Op::Truncate, x, Type::Int32)); }
Value constant_like(Value x, double value) { return x.builder->literal(x.type(), value); }
Value clamped(Value x, double low, double high) { return minimum(maximum(x, low), high); }
Value is_finite(Value x) { return magnitude(x) < kInfinity; }
/// `size`, which is not negative, with the sign of `x`.
Value with_sign_of(Value x, Value size) { return from_bits(bits(size) | (bits(x) & kSignBit)); }
/// The first 12 significant bits, so that the product of two such floats is exact.
Value high_half(Value x) { return from_bits(bits(x) & 0xfffff000); }
/// 2^n, for `n + kRounder + kBias`.
Value power_of_two(Value rounded) { return from_bits(bits(rounded) << kFractionBits); }

/// The coefficients start with the constant term.
Value polynomial(Value x, const std::vector<double>& coefficients) {
  Value sum = constant_like(x, coefficients.back());
  for (int i = length(coefficients) - 2; i >= 0; --i) sum = fma(sum, x, coefficients[i]);
  return sum;
}

Value round_to_even(Value x) {
  const Value size = magnitude(x);
  return with_sign_of(x, select(size < 0x1p23, (size + 0x1p23) - 0x1p23, size));
}

Value round_down(Value x) {
  const Value nearest = apply(Op::Round, {x});
  return select(nearest > x, nearest - 1, nearest);
}

/// In two steps, since 2^n itself may be out of range.
Value scale(Value x, Value n) {
  const Value both = bits(n + (kRounder + 2 * kBias));
  const Value half = both >> 1;
  const Value partly = x * from_bits(half << kFractionBits);
  return partly * from_bits((both - half) << kFractionBits);
}

/// Correctly rounded.
Value square_root(Value x) {
  const Value is_tiny = x < 0x1p-100;
  const Value word = bits(select(is_tiny, x * 0x1p24, x));
  const Value m_bits = ((word + 0x800000) & 0xffffff) + kBitsOfOne;
  const Value m = from_bits(m_bits);  // In [1, 4): x over an even power of two.
  Value root = polynomial(m, {0.5185549, 0.5260094, -0.03954005});
  for (int i = 0; i < 2; ++i) root = (root + m / root) * 0.5;
  // The remainder is small, so integers that wrap give it exactly, and it tells which way the last bit is
  // off.
  const Value guess = truncated(root * 0x1p23);
  const Value remainder = bitcast((truncated(m * 0x1p23) << kFractionBits) - guess * guess, Type::Int32);
  const Value step = bitcast(guess, Type::Int32);
  const Value exact = select(remainder > step, guess + 1, select(remainder <= -step, guess - 1, guess));
  const Value half_exponent = bits(bitcast(word - m_bits, Type::Int32) >> 1);
  const Value result = from_bits(exact + half_exponent + (kBitsOfOne - 0x800000));
  const Value special = select(x < 0, kNan, x);
  return select((x > 0) & is_finite(x), select(is_tiny, result * 0x1p-12, result), special);
}

/// x = n * ln 2 + rest, with |rest| <= ln(2) / 2.
struct Reduced {
  Value rounded;  ///< n + kRounder + bias.
  Value n;
  Value rest;
};

/// With a negative `sign` it reduces -x, and `rest` is negated. One step is within 2^-29 * n if it is fused.
Reduced reduce(Value x, bool one_step, int bias, int sign = 1) {
  const Value rounded = fma(x, sign * kLog2E, kRounder + bias);
  const Value n = rounded - (kRounder + bias);
  if (one_step) return {rounded, n, fma(n, -sign * kLn2, x)};
  return {rounded, n, fma(n, -sign * (kLn2 - kLn2High), fma(n, -sign * kLn2High, x))};
}

Value exponential(Value x) {
  const Reduced reduced = reduce(clamped(x, -150, 89), false, 0);
  // e^r for |r| <= ln(2) / 2.
  const Value power =
      polynomial(reduced.rest, {1, 0.9999997, 0.49999148, 0.16667649, 0.041898247, 0.008289685});
  // Intel's CPUs take a hundred cycles over a result that underflows, as that of a masked score would.
  return apply(Op::Scale, {select(x < -104, 0, power), reduced.n});
}

/// e^r - 1 for |r| <= ln(2) / 2.
Value small_expm1(Value r) {
  const Value tail = polynomial(r, {0.49999997, 0.16666546, 0.041667435, 0.008366273, 0.0013870707});
  return fma(r * r, tail, r);
}

Value exponential_minus_one(Value x) {
  // It computes half of the result, because 2^n overflows before the result does.
  const Reduced reduced = reduce(clamped(x, -20, 89), false, kBias - 1);
  const Value half_power = power_of_two(reduced.rounded);
  const Value small = small_expm1(reduced.rest);
  const Value half = fma(half_power, small, half_power - 0.5);
  return select(magnitude(x) < 0x1p-30, x, half + half);
}

/// With c = r coth(r / 2), e^-r is (c - r) / (c + r), and that division merges with the sigmoid's own.
Value sigmoid(Value x, bool fused) {
  // At the lower bound the power of two is infinite, and the result is 0.
  const Reduced reduced = reduce(clamped(x, -89, 20), fused, kBias, -1);
  const Value r = reduced.rest;
  const Value c = polynomial(r * r, {2, 0.16666625, -0.0027667168});
  const Value sum = c + r;
  const Value difference = c - r;
  return sum / fma(power_of_two(reduced.rounded), difference, sum);
}

/// The addition formula, for x = n ln(2) / 2 + r: the first part's tanh is (2^n - 1) / (2^n + 1).
Value hyperbolic_tangent(Value x) {
  const Value bounded = clamped(x, -10, 10);
  const Value rounded = fma(bounded, 2 * kLog2E, kRounder + kBias);
  const Value r = fma(rounded - (kRounder + kBias), -kLn2 / 2, bounded);
  // -r coth r for |r| <= ln(2) / 4. With these signs, a zero keeps its own.
  const Value c = polynomial(r * r, {-1, -0.3333325, 0.022133734});
  const Value power = power_of_two(rounded);
  const Value below = 1 - power;
  const Value above = 1 + power;
  const Value numerator = fma(below, c, above * r);
  // GCC would move a plain negation into the numerator's multiply-add, which loses the sign of a zero.
  return numerator / (0 - fma(above, c, below * r));
}

/// 1 - e^(log erfc |x|), which is accurate both near 0 and near 1.
Value error_function(Value x) {
  const Value a = minimum(magnitude(x), 4);
  // log(erfc a) / a on [0, 4], weighted by its effect on erf.
  const Value slope = polynomial(a, {-1.1283792, -0.6366144, -0.10283937, 0.019421656, -0.00038431506,
                                     -0.0010961902, 0.00031676356, -3.0696512e-05});
  const Reduced reduced = reduce(a * slope, true, kBias);
  const Value power = power_of_two(reduced.rounded);
  const Value small = small_expm1(reduced.rest);
  return with_sign_of(x, magnitude(fma(power, small, power - 1)));
}

/// A positive, finite float as (1 + u) * 2^exponent, with 1 + u between the square roots of 1/2 and 2.
struct Normalized {
  Value u;
  Value exponent;
};

Normalized normalize(Value x) {
  constexpr uint32_t kLeast = std::bit_cast<uint32_t>(std::numbers::sqrt2_v<float> / 2);
  const Value is_denormal = x < 0x1p-126;
  const Value above = bits(select(is_denormal, x * 0x1p23, x)) - kLeast;
  const Value exponent = signed_to_float(bitcast(above, Type::Int32) >> kFractionBits);
  return {from_bits((above & kFractionMask) + kLeast) - 1, select(is_denormal, exponent - 23, exponent)};
}

/// atanh(s) / s - 1 for |s| <= 0.1716. The logarithm of 1 + u is 2 atanh(u / (2 + u)).
Value atanh_excess(Value s) {
  const Value square = s * s;
  return square * polynomial(square, {0.3333333, 0.20000486, 0.14249384, 0.12139939});
}

/// log(x) + `correction`, which is ignored unless x is positive and finite.
Value logarithm(Value x, Value correction = {}) {
  const auto [u, exponent] = normalize(x);
  const Value s = u / (u + 2);
  // 2s is u - su, which leaves the rounding error of s in a small term.
  Value small = s * fma(atanh_excess(s), 2, -u);
  if (correction) small = small + correction;
  const Value result = fma(exponent, kLn2High, u + fma(exponent, kLn2 - kLn2High, small));
  const Value special = select(equal(x, 0), -kInfinity, select(x < 0, kNan, x));
  return select((x > 0) & is_finite(x), result, special);
}

Value logarithm_of_one_plus(Value x) {
  const Value sum = x + 1;
  return select(equal(sum, 1), x, logarithm(sum, (x - (sum - 1)) / sum));
}

/// x^y for a positive, finite x. The logarithm is kept in two parts, as y magnifies its error.
Value positive_power(Value x, Value unbounded_y) {
  constexpr double kFactor = 2 * kLog2E;
  constexpr double kFactorHigh = 2954.0 / 1024;
  const auto [u, exponent] = normalize(x);
  const Value s_high = high_half(u / (u + 2));
  const Value u_high = high_half(u);
  const Value s_low = (((u - 2 * s_high) - s_high * u_high) - s_high * (u - u_high)) / (u + 2);
  const Value s = s_high + s_low;
  const Value leading = s_high * kFactorHigh;
  const Value trailing = fma(fma(s, atanh_excess(s), s_low), kFactor, s_high * (kFactor - kFactorHigh));
  const Value log_high = high_half(exponent + (leading + trailing));
  const Value log_low = ((exponent - log_high) + leading) + trailing;

  // Beyond this bound, every base but 1 has overflowed or underflowed.
  const Value y = clamped(unbounded_y, -0x1p40, 0x1p40);
  const Value y_high = high_half(y);
  const Value high = y_high * log_high;
  const Value low = fma(y - y_high, log_high, y * log_low);
  const Value n = (clamped(high + low, -200, 200) + kRounder) - kRounder;
  const Value f = clamped((high - n) + low, -1, 1);
  // 2^f for |f| <= 1/2.
  const Value power =
      polynomial(f, {1, 0.6931472, 0.24022648, 0.055503596, 0.009618506, 0.0013391025, 0.0001532679});
  return apply(Op::Scale, {power, n});
}

Value power(Value x, Value y) {
  if (const std::optional<Scalar> literal = y.literal()) {
    if (literal->as_double() == 1) return x;
    if (literal->as_double() == 2) return x * x;
    if (literal->as_double() == 3) return x * x * x;
  }
  const Value base = magnitude(x);
  const Value is_regular = (base > 0) & (base < kInfinity);
  const Value limit = select(equal(base, 0) ^ (y < 0), 0, constant_like(x, kInfinity));
  const Value size = select(is_regular, positive_power(base, y), limit);
  const auto is_whole = [](Value value) { return equal(apply(Op::Round, {value}), value); };
  const Value is_odd = is_whole(y) & ~is_whole(y * 0.5);
  const Value is_nan = ((x < 0) & is_regular & ~is_whole(y)) | ~(equal(x, x) & equal(y, y));
  const Value result = select(is_nan, kNan, select(is_odd, with_sign_of(x, size), size));
  return select(equal(x, 1) | equal(y, 0), 1, result);
}

/// The upper 32 bits of the product of a 24-bit and a 32-bit number.
Value multiply_high(Value a, Value b) {
  const Value first = (a >> 16) * (b & 0xffff) + (((a & 0xffff) * (b & 0xffff)) >> 16);
  const Value second = (a & 0xffff) * (b >> 16) + (first & 0xffff);
  return (a >> 16) * (b >> 16) + (first >> 16) + (second >> 16);
}

/// A finite angle that is not negative, as quarter turns and a rest of at most pi / 4.
struct Angle {
  Value quarters;
  Value rest;
};

/// Multiplies by only those 96 bits of 1 / (2 pi) that decide the fraction of a turn (Payne and Hanek).
Angle reduce_angle(Value x) {
  constexpr std::array<uint32_t, 8> kTurnsPerRadian = {0,          0x28be60db, 0x9391054a, 0x7f09d5f4,
                                                       0x7d4d3770, 0x36d8a566, 0x4f10e410, 0x7f9458ea};
  const Value first_bit = (bits(x) >> kFractionBits) - (kBias + kFractionBits - 32);
  Values words;
  for (int i = 0; i < 4; ++i) {
    Value word = constant_like(first_bit, kTurnsPerRadian[i]);
    for (int skipped = 1; skipped <= 4; ++skipped) {
      word = select(equal(first_bit >> 5, skipped), kTurnsPerRadian[i + skipped], word);
    }
    words.push_back(word);
  }
  const Value shift = first_bit & 31;
  const auto window = [&](int i) { return (words[i] << shift) | (words[i + 1] >> (32 - shift)); };
  const Value significand = (bits(x) & kFractionMask) | 0x800000;
  const Value middle = significand * window(1);
  const Value low = middle + multiply_high(significand, window(2));
  const Value high =
      significand * window(0) + multiply_high(significand, window(1)) + cast(low < middle, Type::UInt32);
  const Value quarters = (high + 0x20000000) >> 30;
  const Value turn = fma(signed_to_float(low >> 8), 0x1p-24, signed_to_float(high - (quarters << 30)));
  const Value is_small = x < std::numbers::pi / 4;
  return {select(is_small, 0, quarters), select(is_small, x, turn * (2 * std::numbers::pi * 0x1p-32))};
}

Value sine_or_cosine(Op op, Value x) {
  const Angle angle = reduce_angle(magnitude(x));
  const Value r = angle.rest;
  const Value square = r * r;
  // Both for |r| <= pi / 4.
  const Value sine = fma(r * square, polynomial(square, {-0.16666655, 0.008332191, -0.000195186}), r);
  const Value cosine = polynomial(square, {1, -0.5, 0.041666646, -0.0013887301, 2.4430661e-05});
  const Value quarters = op == Op::Cos ? angle.quarters + 1 : angle.quarters;
  const Value sign = (op == Op::Cos ? quarters << 30 : (quarters << 30) ^ bits(x)) & kSignBit;
  return select(is_finite(x), from_bits(bits(select(equal(quarters & 1, 0), sine, cosine)) ^ sign), kNan);
}

Value arc_tangent(Value x) {
  const Value a = magnitude(x);
  const Value t = minimum(a, 1) / maximum(a, 1);
  const Value square = t * t;
  // (atan(t) - t) / t^3 on [0, 1].
  const Value tail = polynomial(square, {-0.33333153, 0.19993769, -0.14211024, 0.10665893, -0.075519934,
                                         0.043209426, -0.01636652, 0.0029203598});
  const Value angle = fma(t * square, tail, t);
  return with_sign_of(x, select(a > 1, std::numbers::pi / 2 - angle, angle));
}

/// Exact: long division of the significands, 23 bits at a time, for as many bits as exponents can differ by.
Value float_remainder(Value x, Value y) {
  Builder& builder = *x.builder;
  const auto exponent = [](Value value) { return maximum(bits(magnitude(value)) >> kFractionBits, 1); };
  const auto significand = [&](Value value) {
    return bits(magnitude(value)) - ((exponent(value) - 1) << kFractionBits);
  };
  const Value divisor = maximum(significand(y), 1);
  // The quotient is right or one too large, so the remainder is small and integers that wrap give it exactly.
  const auto divide = [&](Value rest, Value factor) {
    const Value quotient = truncated(signed_to_float(rest) * factor / signed_to_float(divisor));
    const Value difference = rest * truncated(factor) - quotient * divisor;
    return minimum(difference, difference + divisor);
  };
  const Value rest = builder.variable("rest", divide(significand(x), constant_like(x, 1)));
  const Value bits_left = builder.variable("bits_left", maximum(exponent(x), exponent(y)) - exponent(y));
  builder.loop("digit", 0, 11, [&](const Dim&) {
    const Value step = minimum(bits_left, kFractionBits);
    builder.assign(rest, divide(rest, from_bits((step + kBias) << kFractionBits)));
    builder.assign(bits_left, bits_left - step);
  });
  const Value size =
      apply(Op::Scale, {signed_to_float(rest), signed_to_float(exponent(y)) - (kBias + kFractionBits)});
  const Value result = select(magnitude(x) < magnitude(y), x, with_sign_of(x, size));
  return select(is_finite(x) & (magnitude(y) > 0), result, kNan);
}

}  // namespace

Value expand_math(const Operation& operation) {
  const Value x = operation.operands.front();
  const Value y = operation.operands.back();
  switch (operation.op) {
    case Op::Sqrt: return square_root(x);
    case Op::Round: return round_to_even(x);
    case Op::Floor: return round_down(x);
    case Op::Ceil: return -round_down(-x);
    case Op::Scale: return scale(x, y);
    case Op::Exp: return exponential(x);
    case Op::Expm1: return exponential_minus_one(x);
    // Only the vector instruction is sure to be fused: a scalar Fma is `a * b + c` in C++.
    case Op::Sigmoid: return sigmoid(x, operation.table.target.fused_multiply_add && x.lanes() > 1);
    case Op::Tanh: return hyperbolic_tangent(x);
    case Op::Erf: return error_function(x);
    case Op::Log: return logarithm(x);
    case Op::Log1p: return logarithm_of_one_plus(x);
    case Op::Pow: return power(x, y);
    case Op::Sin:
    case Op::Cos: return sine_or_cosine(operation.op, x);
    case Op::Atan: return arc_tangent(x);
    case Op::Rem: return float_remainder(x, y);
    default: return {};
  }
}

}  // namespace onnx2cpp::kernel
