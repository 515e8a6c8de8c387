#include "compiler/import/external_data.h"

#include <charconv>
#include <fstream>

#include "compiler/base/check.h"
#include "compiler/import/messages.h"
#include "compiler/import/other_formats.h"

namespace onnx2cpp::importer {
namespace {

namespace fs = std::filesystem;

bool stays_inside(const fs::path& relative) {
  return !relative.empty() && !relative.has_root_path() && *relative.lexically_normal().begin() != "..";
}

/// A model must not be able to copy any other file of its user into generated code.
fs::path locate(const fs::path& model, const std::string& location) {
  const auto refuse = [&] {
    fail("its data file {} is outside the model's folder; copy the data into that folder", quote(location));
  };
  if (location.empty()) fail("its data is external, but has no location");
  // The system would see only the part before a NUL.
  if (!stays_inside(location) || location.find('\0') != std::string::npos) refuse();
  const fs::path folder = fs::absolute(model).parent_path();
  std::error_code error;
  fs::path file = fs::canonical(folder / location, error);
  if (error || !fs::is_regular_file(file, error)) {
    fail("its data file {} is missing; put it in the model's folder", quote(location));
  }
  // In a Hugging Face cache, the model and its data are both links into one folder of blobs.
  const bool beside_model = file.parent_path() == fs::canonical(model, error).parent_path();
  if (!beside_model && !stays_inside(file.lexically_relative(fs::canonical(folder, error)))) refuse();
  return file;
}

size_t number_field(const std::map<std::string, std::string>& fields, const std::string& key,
                    size_t fallback) {
  const auto found = fields.find(key);
  if (found == fields.end()) return fallback;
  const std::string& text = found->second;
  size_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) {
    fail("the {} of its external data is {}, which is not a number of bytes", key, quote(text));
  }
  return value;
}

}  // namespace

bool can_locate(const fs::path& model, const std::string& location) {
  try {
    locate(model, location);
    return true;
  } catch (const ModelError&) {
    return false;
  }
}

std::vector<std::byte> read_external_data(const fs::path& model,
                                          const std::map<std::string, std::string>& fields, size_t size) {
  const std::string location = fields.contains("location") ? fields.at("location") : "";
  const fs::path file = locate(model, location);
  if (const std::string_view placeholder = explain_placeholder(file); !placeholder.empty())
    fail("its data file {} is {}", quote(location), placeholder);
  const size_t offset = number_field(fields, "offset", 0);
  // Some exporters write a length of 0 for "as much as the tensor needs".
  const size_t declared = number_field(fields, "length", 0);
  if (declared != 0 && declared != size)
    fail("its external data has {} bytes, but it needs {}", declared, size);
  const size_t available = fs::file_size(file);
  if (offset > available || size > available - offset) {
    fail("its data file {} is truncated: it has {} bytes, and the tensor needs {} from offset {}",
         quote(location), available, size, offset);
  }
  std::vector<std::byte> bytes(size);
  std::ifstream stream(file, std::ios::binary);
  stream.seekg(static_cast<std::streamoff>(offset));
  stream.read(reinterpret_cast<char*>(bytes.data()), static_cast<std::streamsize>(size));
  if (!stream) fail("its data file {} cannot be read; check its permissions", quote(location));
  return bytes;
}

}  // namespace onnx2cpp::importer
