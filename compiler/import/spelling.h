#pragma once

#include <set>
#include <string>
#include <string_view>

namespace onnx2cpp::importer {

/// Such as ` (did you mean "batch"?)`, for the nearest of `names`. Empty if none is near.
std::string suggestion(std::string_view given, const std::set<std::string>& names);

}  // namespace onnx2cpp::importer
