#include "compiler/quantizer/ranges.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace onnx2cpp::quantizer {
namespace {

constexpr int kSteps = Grid::kMost - Grid::kLeast;

}  // namespace

void Range::include(std::span<const float> values) {
  for (const float value : values) {
    low = std::min<double>(low, value);
    high = std::max<double>(high, value);
  }
}

Grid Grid::spanning(const Range& range) {
  const auto scale = static_cast<float>((range.high - range.low) / kSteps);
  if (!std::isnormal(scale)) return {};
  return {scale, kLeast + static_cast<int>(std::lround(-range.low / scale))};
}

int8_t Grid::quantize(float value) const {
  const float steps = std::nearbyint(value / scale) + static_cast<float>(zero_point);
  return static_cast<int8_t>(std::clamp<float>(steps, kLeast, kMost));
}

Histogram::Histogram(const Range& range) : range_(range), bins_(kBins) {}

void Histogram::add(std::span<const float> values) {
  if (range_.high == range_.low) return;
  const double bins_per_unit = kBins / (range_.high - range_.low);
  for (const float value : values) {
    if (value == 0) continue;  // It has no error on any grid.
    Bin& bin =
        bins_[static_cast<size_t>(std::clamp<double>((value - range_.low) * bins_per_unit, 0, kBins - 1))];
    bin.count += 1;
    bin.sum += value;
  }
}

double Histogram::clipping_error(double limit) const {
  double error = 0;
  for (const Bin& bin : bins_) {
    if (bin.count == 0) continue;
    const double excess = bin.sum / bin.count - limit;
    if (excess * limit > 0) error += bin.count * excess * excess;
  }
  return error;
}

Range Histogram::best_range() const {
  struct End {
    double limit;
    double error;
  };
  const auto ends_up_to = [&](double farthest) {
    constexpr int kCandidates = 200;
    std::vector<End> ends;
    for (int i = kCandidates; i > 0; --i) {
      const double limit = farthest * i / kCandidates;
      ends.push_back({limit, clipping_error(limit)});
    }
    return ends;
  };
  double count = 0;
  for (const Bin& bin : bins_) count += bin.count;

  Range best = range_;
  double least_error = std::numeric_limits<double>::infinity();
  const std::vector<End> highs = ends_up_to(range_.high);
  for (const End& low : ends_up_to(range_.low)) {
    for (const End& high : highs) {
      // Rounding errors are spread evenly over a step, so their mean square is a twelfth of its square.
      const double step = (high.limit - low.limit) / kSteps;
      const double error = low.error + high.error + count * step * step / 12;
      if (error >= least_error) continue;
      least_error = error;
      best = {low.limit, high.limit};
    }
  }
  return best;
}

}  // namespace onnx2cpp::quantizer
