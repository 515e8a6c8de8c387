#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace onnx2cpp::driver {

/// Both throw UsageError, with the system's reason.
std::string read_file(const std::filesystem::path& file);
void write_file(const std::filesystem::path& file, std::string_view contents);

}  // namespace onnx2cpp::driver
