// Recognises the files that users mistake for ONNX.
#pragma once

#include <filesystem>
#include <string_view>

namespace onnx2cpp::importer {

/// Both return what the file is and what to do about it, or nothing. This one is for a small file that stands
/// in for one that was never downloaded.
std::string_view explain_placeholder(const std::filesystem::path& file);
/// It goes by a few bytes that a valid file may have too, so ask only when the file could not be parsed.
std::string_view explain_other_format(const std::filesystem::path& file);

}  // namespace onnx2cpp::importer
