#include "tools/onnx2cpp/arguments.h"

#include <fmt/format.h>

#include <charconv>
#include <ranges>
#include <regex>

#include "onnx2cpp/error.h"
#include "onnx2cpp/tensor_file.h"

namespace onnx2cpp::cli {

std::pair<std::string, std::string> split_assignment(const std::string& text) {
  const size_t equals = text.rfind('=');
  if (equals == std::string::npos) throw UsageError("expected NAME=VALUE");
  return {text.substr(0, equals), text.substr(equals + 1)};
}

Extent parse_extent(std::string_view text) {
  const auto malformed = [&] {
    return UsageError(fmt::format("{:?} is not an extent. Write N, MIN..MAX or MIN..MAX:STEP", text));
  };
  std::string_view rest = text;
  const auto number = [&] {
    int64_t value = 0;
    const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), value);
    if (error != std::errc() || value < 0) throw malformed();
    rest.remove_prefix(end - rest.data());
    return value;
  };
  const auto skip = [&](std::string_view mark) {
    const bool found = rest.starts_with(mark);
    if (found) rest.remove_prefix(mark.size());
    return found;
  };

  Extent extent;
  extent.min = extent.max = number();
  if (skip("..")) {
    extent.max = number();
    if (skip(":")) extent.step = number();
  }
  if (!rest.empty()) throw malformed();
  if (extent.min > extent.max)
    throw UsageError(fmt::format("the range {} is empty. Put its minimum first", text));
  if (extent.step == 0) throw UsageError(fmt::format("the step of {} must be at least 1", text));
  return extent;
}

std::vector<Extent> parse_shape(std::string_view text) {
  std::vector<Extent> shape;
  if (text == "scalar") return shape;
  for (const auto part : std::views::split(text, 'x'))
    shape.push_back(parse_extent({part.begin(), part.end()}));
  return shape;
}

std::vector<int64_t> parse_bound(std::string_view text) {
  std::vector<int64_t> shape;
  for (const Extent& extent : parse_shape(text)) {
    if (extent.min != extent.max) throw UsageError("give only the largest extents, such as 1x100");
    shape.push_back(extent.max);
  }
  return shape;
}

std::variant<std::string, Tensor> parse_constant(const std::string& text) {
  if (text.ends_with(".npy") || text.ends_with(".pb")) return read_tensor(text);
  return text;
}

CustomOutput parse_custom_output(const std::string& text) {
  std::smatch match;
  if (std::regex_match(text, match, std::regex(R"(input(\d{1,6}))"))) return {std::stoi(match[1])};
  if (!std::regex_match(text, match, std::regex(R"((\w+)\[(.*)\])")))
    throw UsageError("expected a type and a shape such as float32[1,frames,8], or inputN");
  const std::optional<ElementType> type = element_type_named(match[1].str());
  if (!type)
    throw UsageError(fmt::format("{} is not an element type. Spell it as NumPy does", match[1].str()));
  CustomOutput output{.type = *type};
  const std::string extents = std::regex_replace(match[2].str(), std::regex(" *, *"), ",");
  for (const auto part : std::views::split(extents, ',')) {
    const std::string extent(part.begin(), part.end());
    if (extent.find_first_not_of("0123456789") == std::string::npos) {
      output.shape.emplace_back(parse_extent(extent).min);
    } else {
      output.shape.emplace_back(extent);
    }
  }
  return output;
}

}  // namespace onnx2cpp::cli
