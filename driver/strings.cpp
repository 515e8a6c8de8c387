#include "driver/strings.h"

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "compiler/import/strings.h"
#include "driver/tensors.h"

namespace onnx2cpp::driver {

Tensor fit_strings(const Report& report, const TensorInfo& input, Tensor value) {
  if (input.type != ElementType::String || value.type != input.type) return value;
  const std::vector<std::string> texts = importer::texts_of(value);
  const int64_t width = value.shape.back() = input.max_shape.back();
  value.bytes.assign(texts.size() * width, std::byte{0});
  for (size_t i = 0; i < texts.size(); ++i) {
    if (std::ssize(texts[i]) > width) {
      fail<UsageError>("input {:?} is {}, but the string {:?} has {} bytes. Raise its last extent",
                       input.name, report.type_and_shape(input), texts[i], texts[i].size());
    }
    std::ranges::copy(std::as_bytes(std::span(texts[i])), value.bytes.data() + i * width);
  }
  return value;
}

Tensor seeded_strings(const std::vector<int64_t>& shape, std::mt19937& generator) {
  constexpr std::string_view kLetters = "abA ";
  Tensor tensor{ElementType::String, shape, std::vector<std::byte>(count_elements(shape))};
  for (size_t start = 0; start < tensor.bytes.size(); start += shape.back()) {
    const size_t size = generator() % (shape.back() + 1);
    for (size_t i = 0; i < size; ++i)
      tensor.bytes[start + i] = static_cast<std::byte>(kLetters[generator() % kLetters.size()]);
  }
  return tensor;
}

std::string utf32_to_utf8(std::string_view bytes, bool big_endian) {
  std::u32string codes(bytes.size() / 4, 0);
  std::memcpy(codes.data(), bytes.data(), bytes.size());
  for (char32_t& code : codes) code = big_endian ? __builtin_bswap32(code) : code;
  try {
    // The standard library's one conversion that is not deprecated.
    const std::u8string text = std::filesystem::path(codes).u8string();
    return {text.begin(), text.end()};
  } catch (const std::filesystem::filesystem_error&) {
    fail("a string is not valid Unicode");
  }
}

}  // namespace onnx2cpp::driver
