#pragma once

#include <cstdint>

namespace onnx2cpp {

/// real = (quantized - zero_point) * scale
struct LinearQuantization {
  float scale = 1;
  int64_t zero_point = 0;

  bool operator==(const LinearQuantization&) const = default;
};

}  // namespace onnx2cpp
