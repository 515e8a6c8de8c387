#pragma once

#include <map>
#include <string>
#include <vector>

namespace onnx2cpp::driver {

/// The contents of runtime_stub/onnx2cpp_PART.h for each of the parts, by file name.
std::map<std::string, std::string> runtime_stub_files(const std::vector<std::string>& parts);

bool is_runtime_stub(const std::string& file_name);

}  // namespace onnx2cpp::driver
