// Strings on their way into a call.
#pragma once

#include <random>
#include <string>
#include <string_view>

#include "onnx2cpp/report.h"

namespace onnx2cpp::driver {

/// Gives strings the room that `input` has for their bytes, and leaves other values as they are.
/// Throws UsageError if one is too long.
Tensor fit_strings(const Report& report, const TensorInfo& input, Tensor value);

/// Short words of few letters, so that some are equal. The last extent of `shape` is their room.
Tensor seeded_strings(const std::vector<int64_t>& shape, std::mt19937& generator);

/// Throws ModelError for a number that is no code point.
std::string utf32_to_utf8(std::string_view bytes, bool big_endian);

}  // namespace onnx2cpp::driver
