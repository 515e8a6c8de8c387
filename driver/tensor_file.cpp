// A .npy file is a magic string, a version, a header's length, the header as a Python dict, and the data.
#include "onnx2cpp/tensor_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cstring>

#include "compiler/base/check.h"
#include "compiler/import/element_types.h"
#include "compiler/import/import.h"
#include "compiler/import/limits.h"
#include "compiler/import/strings.h"
#include "driver/files.h"
#include "driver/strings.h"
#include "driver/tensors.h"

namespace onnx2cpp {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

struct NpyType {
  ElementType type;
  std::string_view code;
};
constexpr NpyType kNpyTypes[] = {
    {ElementType::Float16, "f2"}, {ElementType::Float32, "f4"}, {ElementType::Float64, "f8"},
    {ElementType::Int8, "i1"},    {ElementType::Int16, "i2"},   {ElementType::Int32, "i4"},
    {ElementType::Int64, "i8"},   {ElementType::UInt8, "u1"},   {ElementType::UInt16, "u2"},
    {ElementType::UInt32, "u4"},  {ElementType::UInt64, "u8"},  {ElementType::Bool, "b1"}};

/// Removes the first `count` bytes from `text` and returns them.
std::string_view take(std::string_view& text, size_t count) {
  if (text.size() < count) fail("the file is truncated");
  const std::string_view first = text.substr(0, count);
  text.remove_prefix(count);
  return first;
}

/// The text of the dict's entry `key`, between the next `open` and `close`.
std::string_view entry(std::string_view header, std::string_view key, char open, char close) {
  const size_t start = header.find(open, header.find(':', header.find(key)));
  const size_t end = start == std::string_view::npos ? start : header.find(close, start + 1);
  if (end == std::string_view::npos) fail("its header has no {}", key);
  return header.substr(start + 1, end - start - 1);
}

std::vector<int64_t> parse_shape(std::string_view text) {
  std::vector<int64_t> shape;
  for (size_t start = 0; (start = text.find_first_not_of(", ", start)) != std::string_view::npos;) {
    int64_t extent = 0;
    const auto [end, error] = std::from_chars(text.data() + start, text.data() + text.size(), extent);
    if (error != std::errc() || extent < 0) fail("its shape {:?} is malformed", text);
    shape.push_back(extent);
    importer::kRank.check(length(shape));
    start = end - text.data();
  }
  return shape;
}

/// Where the element at a row-major position lies in column-major data.
int64_t column_major_position(int64_t position, const std::vector<int64_t>& shape) {
  int64_t result = 0;
  for (int axis = length(shape) - 1; axis >= 0; --axis) {
    result = result * shape[axis] + position % shape[axis];
    position /= shape[axis];
  }
  return result;
}

/// NumPy pads strings with NULs too. Its type "S5" has 5 bytes, and "<U5" has 5 code points.
Tensor parse_strings(std::string_view descr, const std::vector<int64_t>& shape, bool column_major,
                     std::string_view rest) {
  const bool unicode = descr[1] == 'U';
  const int64_t width = (element_count(to_shape(parse_shape(descr.substr(2)))) * (unicode ? 4 : 1)).value();
  if (width == 0) fail("its type {:?} has no room for characters", descr);
  const std::string_view data = take(rest, (Dim(driver::count_elements(shape)) * width).value());
  std::vector<std::string> texts(data.size() / width);
  for (int64_t i = 0; i < std::ssize(texts); ++i) {
    const std::string_view item =
        data.substr((column_major ? column_major_position(i, shape) : i) * width, width);
    texts[i] = unicode ? driver::utf32_to_utf8(item, descr[0] == '>') : std::string(item);
    texts[i].erase(texts[i].find_last_not_of('\0') + 1);
  }
  return importer::string_tensor(shape, texts);
}

Tensor parse_npy(std::string_view rest) {
  if (!rest.starts_with(kMagic)) fail("it is not a NumPy array. Write it with numpy.save");
  const char major_version = take(rest, kMagic.size() + 2)[kMagic.size()];
  const std::string_view size_field = take(rest, major_version == 1 ? 2 : 4);
  uint32_t header_size = 0;
  std::memcpy(&header_size, size_field.data(), size_field.size());
  const std::string_view header = take(rest, header_size);

  const std::string_view descr = entry(header, "descr", '\'', '\'');
  const bool column_major = entry(header, "fortran_order", ' ', ',') == "True";
  if (descr.size() > 2 && (descr[1] == 'S' || descr[1] == 'U'))
    return parse_strings(descr, parse_shape(entry(header, "shape", '(', ')')), column_major, rest);
  const NpyType* type = std::ranges::find_if(
      kNpyTypes, [&](const NpyType& each) { return descr.size() == 3 && descr.ends_with(each.code); });
  if (type == std::end(kNpyTypes))
    fail("its type {:?} is not a float, an integer, a bool or a string of fixed width", descr);
  const bool big_endian = descr[0] == '>';

  Tensor tensor{type->type, parse_shape(entry(header, "shape", '(', ')'))};
  const std::string_view data = take(rest, driver::count_bytes(tensor.type, tensor.shape));
  tensor.bytes.resize(data.size());
  const int64_t width = bits_of(tensor.type) / 8;
  for (int64_t i = 0; i * width < std::ssize(data); ++i) {
    std::byte* element = &tensor.bytes[i * width];
    std::memcpy(element, &data[(column_major ? column_major_position(i, tensor.shape) : i) * width], width);
    if (big_endian) std::reverse(element, element + width);
  }
  return tensor;
}

std::string print_npy(const Tensor& tensor) {
  const NpyType* type = std::ranges::find(kNpyTypes, tensor.type, &NpyType::type);
  const bool strings = tensor.type == ElementType::String && !tensor.shape.empty();
  if (type == std::end(kNpyTypes) && !strings) {
    const ElementType wider = importer::plain_element_type(importer::compute_type(tensor.type));
    return print_npy(*driver::convert(tensor, wider));
  }
  const std::string descr =
      strings ? fmt::format("|S{}", tensor.shape.back()) : fmt::format("<{}", type->code);
  std::string extents;
  for (const int64_t extent : std::span(tensor.shape).first(tensor.shape.size() - (strings ? 1 : 0)))
    extents += fmt::format("{}, ", extent);
  std::string header =
      fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}), }}", descr, extents);
  // The format asks for data that starts at a multiple of 64 bytes.
  header.append(63 - (kMagic.size() + 4 + header.size()) % 64, ' ').push_back('\n');

  std::string contents(kMagic);
  contents += {1, 0, static_cast<char>(header.size() & 0xff), static_cast<char>(header.size() >> 8)};
  contents += header;
  contents.append(reinterpret_cast<const char*>(tensor.bytes.data()), tensor.bytes.size());
  return contents;
}

}  // namespace

Tensor read_tensor(const std::filesystem::path& file) {
  // A bad tensor is no fault of the model's.
  const bool is_npy = file.extension() == ".npy";
  try {
    return is_npy ? parse_npy(driver::read_file(file)) : read_tensor_proto(file);
  } catch (const ModelError& error) {
    throw UsageError(is_npy ? fmt::format("{}: {}", file.string(), error.what()) : error.what());
  }
}

void write_npy_files(const std::vector<Tensor>& tensors, const std::vector<std::string>& file_names,
                     const std::filesystem::path& folder) {
  try {
    std::filesystem::create_directories(folder);
    const driver::Staging staging(folder);
    std::vector<std::string> written;
    for (size_t i = 0; i < tensors.size(); ++i) {
      if (!tensors[i].absent)
        driver::write_file(staging.path() / written.emplace_back(file_names.at(i)), print_npy(tensors[i]));
    }
    for (const std::string& name : written) std::filesystem::rename(staging.path() / name, folder / name);
  } catch (const std::filesystem::filesystem_error& error) {
    driver::fail_to_write(folder, error.code());
  }
}

}  // namespace onnx2cpp
