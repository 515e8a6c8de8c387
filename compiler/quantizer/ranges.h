// Chooses the int8 values that stand for a tensor's real ones.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace onnx2cpp::quantizer {

/// It always holds zero, which padding and Relu need exactly.
struct Range {
  double low = 0;
  double high = 0;

  void include(std::span<const float> values);
};

/// real = (quantized - zero_point) * scale
struct Grid {
  static constexpr int kLeast = INT8_MIN;
  static constexpr int kMost = INT8_MAX;

  float scale = 1;
  int zero_point = kLeast;

  static Grid spanning(const Range& range);
  /// As QuantizeLinear does it.
  int8_t quantize(float value) const;
};

class Histogram {
 public:
  /// `range` must hold every value.
  explicit Histogram(const Range& range);

  void add(std::span<const float> values);
  /// The range with the least squared error: a narrower one rounds finer, but clips.
  Range best_range() const;

 private:
  static constexpr int kBins = 4096;

  struct Bin {
    double count = 0;
    double sum = 0;
  };

  /// The squared error of clipping the values that lie beyond `limit`, as seen from zero.
  double clipping_error(double limit) const;

  Range range_;
  std::vector<Bin> bins_;
};

}  // namespace onnx2cpp::quantizer
