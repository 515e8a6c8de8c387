#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace onnx2cpp::importer {

/// Reads the `size` bytes of a tensor that `model` keeps in another file, which must be in its
/// folder. `fields` are the tensor's `external_data`.
std::vector<std::byte> read_external_data(const std::filesystem::path& model,
                                          const std::map<std::string, std::string>& fields, size_t size);

/// The files that `model` keeps tensors in, from its folder. Those that are missing or outside it are left
/// out.
std::set<std::string> external_data_locations(const std::filesystem::path& model);

/// Whether `read_external_data` would open the file.
bool can_locate(const std::filesystem::path& model, const std::string& location);

}  // namespace onnx2cpp::importer
