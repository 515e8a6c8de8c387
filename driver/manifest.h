// NAME.json. Its source file is the only one that sees the JSON library.
#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "onnx2cpp/report.h"

namespace onnx2cpp::driver {

inline std::string manifest_name(const std::string& model) { return model + ".json"; }

std::string print_manifest(const Report& report, const std::vector<std::string>& files);

/// The files that a manifest lists, or nothing if `file` is not a manifest of this compiler's.
std::optional<std::set<std::string>> read_listed_files(const std::filesystem::path& file);

}  // namespace onnx2cpp::driver
