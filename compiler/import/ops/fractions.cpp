#include "compiler/import/ops/fractions.h"

#include <bit>
#include <cmath>

namespace onnx2cpp::importer {
namespace {

constexpr int64_t kExactInFloat = int64_t{1} << 24;

bool is_exact_in_float(const Dim& x) { return x.min() >= -kExactInFloat && x.max() <= kExactInFloat; }

struct Fraction {
  int64_t numerator;
  int64_t denominator;

  double value() const { return static_cast<double>(numerator) / static_cast<double>(denominator); }
};

/// The simplest fraction that `factor` stands for, as 0.3f does for 3/10.
std::optional<Fraction> nearest_fraction(double factor) {
  constexpr int64_t kGreatestDenominator = 1024;
  if (!(std::abs(factor) <= kExactInFloat)) return std::nullopt;
  for (int64_t denominator = 1; denominator <= kGreatestDenominator; ++denominator) {
    const Fraction fraction{std::llround(factor * static_cast<double>(denominator)), denominator};
    if (static_cast<float>(fraction.value()) == static_cast<float>(factor)) return fraction;
  }
  return std::nullopt;
}

/// Whether the rounded product has the exact one's floor. It tries every value of `extent`.
bool floors_alike(const Dim& extent, double factor, Type type, Fraction fraction) {
  constexpr int64_t kMostTrials = int64_t{1} << 20;
  if (extent.max() - extent.min() > kMostTrials) return false;
  for (int64_t n = extent.min(); n <= extent.max(); ++n) {
    const double rounded = Scalar::from_double(type, static_cast<double>(n) * factor).as_double();
    const Fraction exact{n * fraction.numerator, fraction.denominator};
    if (std::floor(rounded) != std::floor(exact.value())) return false;
  }
  return true;
}

/// floor(extent * other) or floor(extent / other), where `other` is one element of a tensor.
std::optional<Dim> floor_of(bool product, const Dim& extent, Value other) {
  if (product) {
    const auto factor = known_array(other);
    return factor ? floor_of_product(extent, factor->at(0).as_double(), other.type()) : std::nullopt;
  }
  // The rounded quotient of two whole floats is whole only if the exact one is.
  const auto divisor = known_dims(other);
  if (!divisor || divisor->front().min() < 1 || !is_exact_in_float(extent)) return std::nullopt;
  return floor_div(extent, divisor->front());
}

}  // namespace

std::optional<Dim> floor_of_product(const Dim& extent, double factor, Type type) {
  const std::optional<Fraction> fraction = nearest_fraction(factor);
  if (!fraction || !is_exact_in_float(extent)) return std::nullopt;
  const Dim product = extent * fraction->numerator;
  const bool never_rounds = std::has_single_bit(static_cast<uint64_t>(fraction->denominator)) &&
                            fraction->value() == factor && is_exact_in_float(product);
  if (!never_rounds && !floors_alike(extent, factor, type, *fraction)) return std::nullopt;
  return floor_div(product, fraction->denominator);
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
