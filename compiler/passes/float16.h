#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>

#include "compiler/ir/array.h"

namespace onnx2cpp::passes {

/// The floats as a list of the bits of their nearest float16, and then `padding` zeros. Nothing if one is too
/// large.
inline std::optional<ir::Array> to_float16(const ir::Array& floats, int64_t padding) {
  constexpr float kLargest = 65504;
  const std::span values(floats.data<float>(), floats.size());
  if (!std::ranges::all_of(values, [](float x) { return std::abs(x) <= kLargest; })) return std::nullopt;
  ir::Array halves(Type::UInt16, {floats.size() + padding});
  // Ties go to even. The count of steps carries into the exponent by itself.
  std::ranges::transform(values, halves.data<uint16_t>(), [](float x) {
    const int exponent = std::max(std::ilogb(std::max(std::abs(x), 0x1p-14F)), -14);
    const auto steps = static_cast<int>(std::nearbyint(std::ldexp(std::abs(x), 10 - exponent)));
    return static_cast<uint16_t>((std::signbit(x) ? 0x8000 : 0) | (((exponent + 14) << 10) + steps));
  });
  return halves;
}

}  // namespace onnx2cpp::passes
