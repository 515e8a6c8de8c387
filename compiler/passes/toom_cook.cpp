#include "compiler/passes/toom_cook.h"

#include <cmath>

namespace onnx2cpp::passes {
namespace {

/// Where polynomials are evaluated, besides infinity. Opposite points share arithmetic, and points near 1
/// keep the error low. All the entries that generated code uses are exact in float32.
std::vector<double> points_for(int64_t products) {
  switch (products) {
    case 4: return {0, 1, -1};
    case 5: return {0, 1, -1, 0.5};
    case 6: return {0, 0.75, -0.75, 1.5, -1.5};
    case 7: return {1, -1, 0.5, -0.5, 2, -2};
    case 8: return {0, 1, -1, 0.5, -0.5, 2, -2};
    default: bug("there are no points for this many products");
  }
}

}  // namespace

double error_growth(int64_t products) {
  if (products <= 4) return 1.3;
  return products <= 6 ? 2.5 : 5.5;
}

ToomCook toom_cook(int64_t results, int64_t taps) {
  const int64_t count = results + taps - 1;
  const std::vector<double> points = points_for(count);
  ToomCook matrices{
      {Type::Float64, {count, count}}, {Type::Float64, {count, taps}}, {Type::Float64, {results, count}}};
  for (int64_t i = 0; i < count; ++i) {
    const bool is_infinity = i == count - 1;
    // The coefficients of the polynomial whose roots are the other points, and its value at this one.
    double* polynomial = matrices.inputs.data<double>() + i * count;
    polynomial[0] = 1;
    double value = 1;
    for (int64_t other = 0; other < count - 1; ++other) {
      if (other == i) continue;
      for (int64_t k = count - 1; k >= 0; --k)
        polynomial[k] = (k > 0 ? polynomial[k - 1] : 0) - points[other] * polynomial[k];
      value *= is_infinity ? 1 : points[i] - points[other];
    }
    const auto power = [&](int64_t k, int64_t terms) {
      return is_infinity ? static_cast<double>(k == terms - 1) : std::pow(points[i], k);
    };
    for (int64_t k = 0; k < taps; ++k) matrices.weights.data<double>()[i * taps + k] = power(k, taps) / value;
    for (int64_t k = 0; k < results; ++k) matrices.results.data<double>()[k * count + i] = power(k, results);
  }
  return matrices;
}

}  // namespace onnx2cpp::passes
