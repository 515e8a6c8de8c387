#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace onnx2cpp::importer {

/// Reads the `size` bytes of a tensor that `model` keeps in another file, which must be in its
/// folder. `fields` are the tensor's `external_data`.
std::vector<std::byte> read_external_data(const std::filesystem::path& model,
                                          const std::map<std::string, std::string>& fields, size_t size);

}  // namespace onnx2cpp::importer
