#include "compiler/import/float_formats.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "compiler/ir/ops.h"

namespace onnx2cpp::importer {
namespace {

using ir::Value;

// The layout of float32.
constexpr int kFractionBits = 23;
constexpr int kBias = 127;
constexpr int32_t kMagnitude = 0x7fffffff;
constexpr int32_t kInfinity = 0x7f800000;
constexpr int32_t kNan = 0x7fc00000;

/// What the codes after that of the largest finite value mean.
enum class Beyond : uint8_t {
  InfinityThenNans,
  Nan,
  UnsignedNan,  ///< It takes the place of negative zero.
  Nothing,
};

/// A float with a sign, subnormals, and fewer exponents than float32 has.
struct Format {
  ElementType type;
  int fraction_bits;
  int bias;
  int32_t largest;  ///< The code of the largest finite value.
  Beyond beyond;

  int32_t sign() const { return 1 << (bits_of(type) - 1); }
  int sign_shift() const { return 32 - bits_of(type); }
  int fraction_shift() const { return kFractionBits - fraction_bits; }
  int32_t rebias() const { return (kBias - bias) << kFractionBits; }
  float least_subnormal() const { return std::ldexp(1.0F, 1 - bias - fraction_bits); }
  int32_t nan() const {
    if (beyond == Beyond::InfinityThenNans) return largest + 1 + (1 << (fraction_bits - 1));
    return beyond == Beyond::Nothing ? 0 : largest + 1;
  }
};

constexpr std::array kFormats = {
    Format{ElementType::Float16, 10, 15, 0x7bff, Beyond::InfinityThenNans},
    Format{ElementType::Float8E4M3FN, 3, 7, 0x7e, Beyond::Nan},
    Format{ElementType::Float8E4M3FNUZ, 3, 8, 0x7f, Beyond::UnsignedNan},
    Format{ElementType::Float8E5M2, 2, 15, 0x7b, Beyond::InfinityThenNans},
    Format{ElementType::Float8E5M2FNUZ, 2, 16, 0x7f, Beyond::UnsignedNan},
    Format{ElementType::Float4E2M1, 1, 1, 0x7, Beyond::Nothing},
};

const Format* find_format(ElementType type) {
  const auto* found = std::ranges::find(kFormats, type, &Format::type);
  return found == kFormats.end() ? nullptr : found;
}

Value bits(Value x) { return bitcast(x, Type::Int32); }

/// Drops the low `count` bits, rounding ties to even.
Value round_off(Value x, int count) { return (x + ((1 << (count - 1)) - 1) + ((x >> count) & 1)) >> count; }

/// Gives the bits of a float32.
Value decode(Value codes, const Format& format) {
  const Value magnitude = codes & (format.sign() - 1);
  const Value moved = magnitude << format.fraction_shift();
  const Value subnormal = bits(cast(magnitude, Type::Float32) * format.least_subnormal());
  Value positive = select(magnitude < (1 << format.fraction_bits), subnormal, moved + format.rebias());
  if (format.beyond == Beyond::UnsignedNan) {
    positive = select(equal(codes, format.nan()), kNan, positive);
  } else if (format.beyond != Beyond::Nothing) {
    positive = select(magnitude <= format.largest, positive, moved | kInfinity);
  }
  return positive | ((codes & format.sign()) << format.sign_shift());
}

Value encode(Value x, const Format& format, bool saturate) {
  const Value magnitude = bits(x) & kMagnitude;
  // Floats next to this one are as far apart as the format's subnormals, so adding it does the rounding.
  const float aligner = std::ldexp(format.least_subnormal(), kFractionBits);
  const Value subnormal = bits(abs(x) + aligner) - std::bit_cast<int32_t>(aligner);
  const int32_t limit = saturate || format.beyond == Beyond::Nothing ? format.largest : format.largest + 1;
  const Value normal = minimum(round_off(magnitude - format.rebias(), format.fraction_shift()), limit);
  const Value number = select(magnitude < format.rebias() + (1 << kFractionBits), subnormal, normal);
  const Value positive = select(magnitude > kInfinity, format.nan(), number);
  const Value codes = positive | ((bits(x) >> format.sign_shift()) & format.sign());
  return format.beyond == Beyond::UnsignedNan ? select(equal(positive, 0), 0, codes) : codes;
}

Value encode_bfloat16(Value x) {
  constexpr int32_t kQuiet = 0x40;
  const Value is_nan = (bits(x) & kMagnitude) > kInfinity;
  return select(is_nan, (bits(x) >> 16) | kQuiet, round_off(bits(x), 16));
}

// float8_e8m0fnu is only an exponent. Its least value, 2^-127, is subnormal in float32.
constexpr int32_t kLeastPower = 1 << (kFractionBits - 1);
constexpr int32_t kPowerNan = 0xff;

Value decode_power(Value codes) {
  return select(equal(codes, kPowerNan), kNan, maximum(codes << kFractionBits, kLeastPower));
}

Value encode_power(Value x, Rounding rounding) {
  constexpr int32_t kOne = 1 << kFractionBits;
  constexpr int32_t kLargest = (kPowerNan - 1) << kFractionBits;
  const Value magnitude = bits(x) & kMagnitude;
  const Value within = clip(magnitude, kLeastPower, kLargest);
  // Spreads the one subnormal binade over code 0, as each normal one is over its code.
  Value spread = select(within < kOne, (within - kLeastPower) * 2, within);
  if (rounding.direction == Rounding::Direction::Up) spread = spread + (kOne - 1);
  if (rounding.direction == Rounding::Direction::Nearest) spread = spread + kOne / 2;
  const Value is_number = rounding.saturate ? magnitude <= kInfinity : equal(magnitude, within);
  return select(is_number, spread >> kFractionBits, kPowerNan);
}

}  // namespace

bool is_narrow_float(ElementType type) {
  return type == ElementType::BFloat16 || type == ElementType::Float8E8M0 || find_format(type) != nullptr;
}

Value decode_float(Value codes, ElementType type) {
  if (type == ElementType::BFloat16) return bitcast(codes << 16, Type::Float32);
  return bitcast(type == ElementType::Float8E8M0 ? decode_power(codes) : decode(codes, *find_format(type)),
                 Type::Float32);
}

Value encode_float(Value x, ElementType type, Rounding rounding) {
  if (type == ElementType::BFloat16) return encode_bfloat16(x);
  if (type == ElementType::Float8E8M0) return encode_power(x, rounding);
  return encode(x, *find_format(type), rounding.saturate && bits_of(type) <= 8);
}

}  // namespace onnx2cpp::importer
