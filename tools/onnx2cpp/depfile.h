#pragma once

#include <filesystem>
#include <vector>

namespace onnx2cpp::cli {

/// Writes a rule for Make and Ninja, by which `target` depends on `sources`. Throws UsageError.
void write_depfile(const std::filesystem::path& file, const std::filesystem::path& target,
                   const std::vector<std::filesystem::path>& sources);

}  // namespace onnx2cpp::cli
