// The 16-bit floats, which the IR has only as bits.
#include <cmath>

#include "tests/unit/import/support.h"

namespace onnx2cpp::test {
namespace {

struct Format {
  std::string name;
  ElementType type;
  int fraction_bits;
  int bias;

  int64_t infinity() const { return int64_t{2 * bias + 1} << fraction_bits; }
  /// The value of positive bits. Infinity gives the power of two that it takes the place of.
  double value(int64_t bits) const {
    const int exponent = static_cast<int>(bits >> fraction_bits);
    const int64_t significand = bits % (1 << fraction_bits) + (exponent > 0 ? 1 << fraction_bits : 0);
    return std::ldexp(static_cast<double>(significand), std::max(exponent, 1) - bias - fraction_bits);
  }
};

const std::array<Format, 2> kFormats = {
    {{"float16", ElementType::Float16, 10, 15}, {"bfloat16", ElementType::BFloat16, 7, 127}}};
constexpr int64_t kSign = 0x8000;

Numbers cast_all(const std::string& from, ElementType to, Type storage, const Numbers& values) {
  const ir::Model model = import_text(fmt::format("g ({}[{}] x) => (y) {{ y = Cast <to = {}> (x) }}", from,
                                                  values.size(), static_cast<int>(to)));
  return first_output(model, {ir::Array::from_doubles(storage, {length(values)}, values)});
}

TEST_CASE("every 16-bit float widens exactly") {
  for (const Format& format : kFormats) {
    const Numbers wide =
        cast_all(format.name, ElementType::Float32, Type::UInt16, counting({2 * kSign}).to_doubles());
    int wrong = 0;
    for (int64_t bits = 0; bits < 2 * kSign; ++bits) {
      const int64_t magnitude = bits % kSign;
      const double expected = magnitude == format.infinity() ? INFINITY : format.value(magnitude);
      const bool right =
          magnitude > format.infinity() ? std::isnan(wide[bits]) : std::abs(wide[bits]) == expected;
      wrong += right && std::signbit(wide[bits]) == (bits >= kSign) ? 0 : 1;
    }
    CHECK(wrong == 0);
  }
}

TEST_CASE("narrowing rounds to nearest, and ties to even, at every boundary") {
  for (const Format& format : kFormats) {
    Numbers inputs = {INFINITY, 3.4e38};
    Numbers expected(2, static_cast<double>(format.infinity()));
    for (int64_t bits = 0; bits < format.infinity(); ++bits) {
      const auto tie = static_cast<float>((format.value(bits) + format.value(bits + 1)) / 2);
      inputs.insert(inputs.end(),
                    {-format.value(bits), std::nextafter(tie, 0.0F), tie, std::nextafter(tie, INFINITY)});
      for (const int64_t each : {bits + kSign, bits, bits + bits % 2, bits + 1})
        expected.push_back(static_cast<double>(each));
    }
    CHECK((cast_all("float", format.type, Type::Float32, inputs) == expected));
    CHECK(static_cast<int64_t>(cast_all("float", format.type, Type::Float32, {NAN})[0]) % kSign >
          format.infinity());
  }
}

TEST_CASE("results keep their element type, though float16 is computed in float32") {
  const ir::Model model = import_text(R"(g (float16[2] x, float[2] e, bool c) => (a, b, d, y, mean) {
      a = Pow(x, e)  b = Pow(e, x)
      d = If(c) <then_branch = t () => (r) { r = Neg(x) }, else_branch = f () => (r) { r = Where(c, x, a) }>
      y, mean = LayerNormalization(x, x) })");
  using enum ElementType;
  std::vector<ElementType> types;
  for (const ir::Port& output : model.signature.outputs) types.push_back(output.type);
  CHECK(types == std::vector{Float16, Float32, Float16, Float16, Float32});
}

}  // namespace
}  // namespace onnx2cpp::test
