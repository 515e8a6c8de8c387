// The operations of integer kernels on microcontrollers, and the sequences that selection fuses for them.
#include <fmt/format.h>

#include <algorithm>

#include "tests/unit/backend/cases.h"

namespace onnx2cpp::kernel::test {
namespace {

using fmt::format;

Scalar integer(int64_t value) { return Scalar::from_int(Type::Int32, value); }
int64_t byte_of(Scalar word, int position) { return static_cast<int8_t>(word.bits >> (8 * position)); }
int64_t half_of(Scalar word, int position) { return static_cast<int16_t>(word.bits >> (16 * position)); }
int64_t high_word(Scalar a, Scalar b) { return a.as_int() * b.as_int() >> 32; }
Scalar halves(int64_t low, int64_t high) { return integer((low & 0xffff) | high << 16); }

Numbers words() {
  Numbers values = edge_values(Type::Int32);
  for (const int64_t word : {0x80808080U, 0x7f7f7f7fU, 0x80008000U, 0x7fff7fffU, 0x01807fffU, 0x12f456c8U})
    values.push_back(integer(word));
  return values;
}

/// `op` of `a, b`, or of `a, a, b`, for every pair of words.
Case of_pairs(Op op, int operands, int immediate, int lanes,
              const std::function<Scalar(Scalar, Scalar)>& reference) {
  return elementwise(
      format("{} #{}", name_of(op), immediate), lanes, all_pairs(words()),
      [=](Values x) {
        if (operands == 3) x.insert(x.begin(), Value(x[0]));
        if (operands == 1) x.pop_back();
        return x[0].builder->compute(op, x, immediate);
      },
      [=](const Numbers& x) { return reference(x[0], x[1]); });
}

void add_halves(std::vector<Case>& cases) {
  for (const int n : {0, 1}) {
    cases.push_back(of_pairs(Op::WidenPair, 1, n, 1,
                             [=](Scalar a, Scalar) { return halves(byte_of(a, n), byte_of(a, n + 2)); }));
    cases.push_back(of_pairs(Op::WidenPairAdd, 2, n, 1, [=](Scalar a, Scalar b) {
      return halves(half_of(a, 0) + byte_of(b, n), half_of(a, 1) + byte_of(b, n + 2));
    }));
  }
  cases.push_back(of_pairs(Op::DualMultiplyAdd, 3, 0, 1, [](Scalar a, Scalar b) {
    return integer(a.as_int() + half_of(a, 0) * half_of(b, 0) + half_of(a, 1) * half_of(b, 1));
  }));
  for (const int n : {0, 1, 2, 3}) {
    cases.push_back(of_pairs(Op::HalfMultiplyAdd, 3, n, 1, [=](Scalar a, Scalar b) {
      return integer(a.as_int() + half_of(a, n % 2) * half_of(b, n / 2));
    }));
  }
}

void add_high_words(std::vector<Case>& cases, int lanes) {
  const auto plus_high_word = [](Scalar a, Scalar b) { return integer(a.as_int() + high_word(a, b)); };
  cases.push_back(
      of_pairs(Op::MultiplyHigh, 2, 0, lanes, [](Scalar a, Scalar b) { return integer(high_word(a, b)); }));
  cases.push_back(of_pairs(Op::MultiplyHighAdd, 3, 0, lanes, plus_high_word));
}

/// Some of these ranges are those of SSAT or USAT, and some are near misses.
void add_clamps(std::vector<Case>& cases) {
  Numbers values = words();
  for (const int x : {127, 128, 255, -128, -129, 1023, 1024, 2047, 2048, -1024, -1025})
    values.push_back(integer(x));
  for (const auto& [low, high] : {std::pair(-128, 127),
                                  {0, 255},
                                  {0, 1},
                                  {0, INT32_MAX},
                                  {INT32_MIN, INT32_MAX},
                                  {-127, 127},
                                  {0, 254},
                                  {127, -128}}) {
    for (const int shift : {0, 3, 31}) {
      const bool max_first = shift != 3;
      cases.push_back(elementwise(
          format("a clamp of x >> {} to [{}, {}]", shift, low, high), 1, {values},
          [=](const Values& x) {
            const Value least = x[0].builder->literal(integer(low));
            const Value most = x[0].builder->literal(integer(high));
            return max_first ? apply(Op::Min, {apply(Op::Max, {x[0] >> shift, least}), most})
                             : apply(Op::Max, {least, apply(Op::Min, {most, x[0] >> shift})});
          },
          [=](const Numbers& x) {
            const int shifted = static_cast<int>(x[0].as_int() >> shift);
            return integer(max_first ? std::min(std::max(shifted, low), high)
                                     : std::max(std::min(shifted, high), low));
          }));
    }
  }
}

Case masked_shift(int lanes) {
  return elementwise(
      "a shift by a masked count", lanes, all_pairs(words()),
      [](const Values& x) { return x[0] >> (x[1] & 31); },
      [](const Numbers& x) { return integer(x[0].as_int() >> (x[1].as_int() & 31)); });
}

Case dot_all(int lanes) {
  const std::vector<Numbers> pairs = all_pairs(words());
  const int count = length(pairs[0]) / lanes;
  Case item{.name = format("DotAll in {} lanes", lanes), .inputs = pairs};
  int64_t sum = 0;
  for (int i = 0; i < count * lanes; ++i) {
    for (int k = 0; k < 4; ++k) sum += byte_of(pairs[0][i], k) * byte_of(pairs[1][i], k);
    if (i % lanes == lanes - 1) item.expected.emplace_back(integer(sum));
  }
  item.body = [=](Builder& kernel, const Values& inputs, Value output) {
    const Value total = kernel.variable("total", kernel.literal(integer(0)));
    kernel.loop("i", 0, count, [&](const Dim& i) {
      kernel.assign(total, kernel.add(Op::DotAll, total.type(),
                                      {total, kernel.load(inputs[0], i * lanes, lanes),
                                       kernel.load(inputs[1], i * lanes, lanes)}));
      kernel.store(output, i, total);
    });
  };
  return item;
}

/// Splats and literals on either side of each operation. The variable changes after its Splat.
Case by_scalars(Type type, int lanes) {
  Case item{.name = format("{} by scalars in {} lanes", name_of(type), lanes), .inputs = {{}}};
  for (int x = 2; x < lanes + 2; ++x) {
    item.inputs[0].push_back(Scalar::from_int(type, x));
    item.expected.emplace_back(Scalar::from_int(type, 2 * x + (100 - (2 * x + 7) * 3 - 2) + x * 2 + 5 * x));
  }
  item.body = [=](Builder& kernel, const Values& inputs, Value output) {
    const Value x = kernel.load(inputs[0], 0, lanes);
    const Value two = kernel.load(inputs[0], 0);
    const Value variable = kernel.variable("factor", two);
    const Value earlier = kernel.splat(variable, lanes);
    kernel.assign(variable, two + 3);
    const Value sum = fma(two, x, 100 - (two * x + 7) * 3 - two);
    kernel.store(output, 0, lanes == 1 ? sum + x * 7 : sum + x * earlier + variable * x);
  };
  return item;
}

}  // namespace

void add_fixed_point_cases(std::vector<Case>& cases, const Target& target) {
  add_halves(cases);
  add_clamps(cases);
  for (const int lanes : widths_of(target)) {
    add_high_words(cases, lanes);
    cases.push_back(masked_shift(lanes));
    cases.push_back(dot_all(lanes));
    for (const Type type : {Type::Float32, Type::Int32, Type::UInt32})
      cases.push_back(by_scalars(type, lanes));
  }
}

}  // namespace onnx2cpp::kernel::test
