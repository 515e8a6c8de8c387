#include "compiler/import/ops/fractions.h"

#include <cmath>
#include <numeric>

namespace onnx2cpp::importer {
namespace {

constexpr int64_t kExactInFloat = int64_t{1} << 24;

bool is_exact_in_float(const Dim& x) { return x.min() >= -kExactInFloat && x.max() <= kExactInFloat; }

/// floor(extent * other) or floor(extent / other), where `other` is one element of a tensor.
std::optional<Dim> floor_of(bool product, const Dim& extent, Value other) {
  if (product) {
    const auto factor = known_array(other);
    return factor ? floor_of_product(extent, factor->at(0).as_double()) : std::nullopt;
  }
  // The rounded quotient of two whole floats is whole only if the exact one is.
  const auto divisor = known_dims(other);
  if (!divisor || divisor->front().min() < 1 || !is_exact_in_float(extent)) return std::nullopt;
  return floor_div(extent, divisor->front());
}

}  // namespace

std::optional<Dim> floor_of_product(const Dim& extent, double factor) {
  constexpr int64_t kDenominator = 256;
  const double scaled_factor = factor * kDenominator;
  if (scaled_factor != std::floor(scaled_factor) || std::abs(scaled_factor) > kExactInFloat)
    return std::nullopt;
  const auto numerator = static_cast<int64_t>(scaled_factor);
  const int64_t common = std::gcd(numerator, kDenominator);
  const Dim product = extent * (numerator / common);
  if (!is_exact_in_float(product)) return std::nullopt;
  return floor_div(product, kDenominator / common);
}

Value rounded_extents(Op rounding, Value x) {
  const bool product = x.node->is_map(Op::Mul);
  if (!is_float(x.type()) || !(product || x.node->is_map(Op::Div))) return {};
  const int position = product && x.operand(1).node->is<ir::Extents>() ? 1 : 0;
  const auto* extents = x.operand(position).node->as<ir::Extents>();
  if (extents == nullptr) return {};
  const Value others = reshape(x.operand(1 - position), {length(extents->values)});
  const int64_t sign = rounding == Op::Ceil ? -1 : 1;
  std::vector<Dim> results;
  for (const Dim& extent : extents->values) {
    const std::optional<Dim> result = floor_of(product, extent * sign, pick(others, 0, length(results)));
    if (!result || (rounding == Op::Cast && result->min() < 0)) return {};
    results.push_back(*result * sign);
  }
  return x.builder->extents(results, static_extents(x.shape()), x.type());
}

}  // namespace onnx2cpp::importer
