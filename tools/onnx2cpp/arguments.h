// The values of options. Each function throws UsageError for a malformed one.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "onnx2cpp/model_options.h"

namespace onnx2cpp::cli {

/// Splits NAME=VALUE at its last `=`, since names of tensors may hold one.
std::pair<std::string, std::string> split_assignment(const std::string& text);

/// "8", "1..256" or "32..640:32".
Extent parse_extent(std::string_view text);

/// Extents joined by `x`, or "scalar".
std::vector<Extent> parse_shape(std::string_view text);

/// The same, without ranges.
std::vector<int64_t> parse_bound(std::string_view text);

/// Reads a .npy or .pb file, and leaves any other text for the importer to read as numbers.
std::variant<std::string, Tensor> parse_constant(const std::string& text);

/// `inputN`, or a type and a shape as summaries print them: `float32[1, frames, 8]`.
CustomOutput parse_custom_output(const std::string& text);

}  // namespace onnx2cpp::cli
