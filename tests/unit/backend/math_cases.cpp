#include <bit>
#include <cmath>
#include <limits>
#include <numbers>
#include <random>

#include "compiler/base/arithmetic.h"
#include "tests/unit/backend/cases.h"

namespace onnx2cpp::kernel::test {
namespace {

using ScalarOp = onnx2cpp::Op;

constexpr int kSamples = 4000;

Scalar single(double x) { return Scalar::from_double(Type::Float32, x); }

class Sampler {
 public:
  Scalar any_bits() { return {Type::Float32, random_()}; }
  double between(double low, double high) { return low + (high - low) * std::ldexp(random_(), -32); }

 private:
  std::mt19937 random_{1};
};

Numbers arguments() {
  Sampler sampler;
  Numbers values = edge_values(Type::Float32);
  for (int i = 0; i < kSamples; ++i) {
    values.push_back(sampler.any_bits());
    for (const double limit : {1.0, 6.0, 110.0}) values.push_back(single(sampler.between(-limit, limit)));
    values.push_back(single(i * std::numbers::pi / 2));
  }
  // The float that is nearest to a multiple of pi / 2, and both sides of exp's overflow.
  for (const double x : {0x1.f37c8ap+95, 88.72283, 88.72284}) values.push_back(single(x));
  return values;
}

std::vector<Numbers> pairs_for(ScalarOp op) {
  Sampler sampler;
  std::vector<Numbers> pairs = all_pairs(edge_values(Type::Float32));
  const auto add = [&](Scalar x, Scalar y) {
    pairs[0].push_back(x);
    pairs[1].push_back(y);
  };
  for (int i = 0; i < kSamples; ++i) {
    const Scalar any = sampler.any_bits();
    add(any, sampler.any_bits());
    const Scalar small = single(sampler.between(-9, 9));
    add(small, single(std::round(sampler.between(-20, 20))));
    if (op != ScalarOp::Pow) continue;
    // Results of every size, where an error in the logarithm is magnified most.
    const Scalar base = single(sampler.between(0.5, 2));
    add(base, single(sampler.between(-150, 127) / std::log2(base.as_double())));
  }
  return pairs;
}

Case function(ScalarOp op, double ulps, int lanes) {
  Case item = elementwise(
      std::string(name_of(op)), lanes, arity(op) == 1 ? std::vector<Numbers>{arguments()} : pairs_for(op),
      [=](const Values& x) { return x[0].builder->compute(to_kernel_op(op), x); },
      [=](const Numbers& x) {
        return single(compute_float(op, x.front().as_double(), x.back().as_double()));
      });
  item.ulps = ulps;
  // Sigmoid gives zero in place of most denormals.
  if (op == ScalarOp::Sigmoid) item.absolute = std::numeric_limits<float>::min();
  return item;
}

}  // namespace

void add_math_cases(std::vector<Case>& cases, const Target& target) {
  const std::vector<std::pair<ScalarOp, double>> bounds = {
      {ScalarOp::Sqrt, 0},    {ScalarOp::Floor, 0}, {ScalarOp::Ceil, 0},  {ScalarOp::Round, 0},
      {ScalarOp::Rem, 0},     {ScalarOp::Exp, 3},   {ScalarOp::Expm1, 3}, {ScalarOp::Log, 2},
      {ScalarOp::Log1p, 2},   {ScalarOp::Tanh, 4},  {ScalarOp::Erf, 4},   {ScalarOp::Sin, 3},
      {ScalarOp::Sigmoid, 6}, {ScalarOp::Cos, 3},   {ScalarOp::Atan, 3},  {ScalarOp::Pow, 6}};
  for (const int lanes : widths_of(target)) {
    for (const auto& [op, ulps] : bounds) cases.push_back(function(op, ulps, lanes));
  }
}

}  // namespace onnx2cpp::kernel::test
