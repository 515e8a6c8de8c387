#include "compiler/import/ops/interpolation.h"

#include <cmath>

namespace onnx2cpp::importer {
namespace {

/// Keys' cubic convolution kernel.
Value cubic_weight(Value distance, double a) {
  const Value near = (distance * (a + 2) - (a + 3)) * distance * distance + 1;
  const Value far = ((distance * a - 5 * a) * distance + 8 * a) * distance - 4 * a;
  return select(distance <= 1, near, select(distance < 2, far, 0));
}

}  // namespace

std::vector<Tap> filter_taps(Value coordinates, const Filter& filter) {
  const Value whole = floor(coordinates);
  const Value fraction = coordinates - whole;
  if (!filter.cubic && filter.scale == 1) return {{whole, 1 - fraction}, {whole + 1, fraction}};
  const auto reach = static_cast<int64_t>(std::ceil((filter.cubic ? 2 : 1) / filter.scale));
  std::vector<Tap> taps;
  for (int64_t offset = 1 - reach; offset <= reach; ++offset) {
    const Value distance = scaled(abs(fraction - offset), filter.scale);
    taps.push_back({whole + offset, filter.cubic ? cubic_weight(distance, filter.cubic_coefficient)
                                                 : maximum(1 - distance, 0)});
  }
  return taps;
}

}  // namespace onnx2cpp::importer
