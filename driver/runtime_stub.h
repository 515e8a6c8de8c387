#pragma once

#include <map>
#include <string>

namespace onnx2cpp::driver {

/// The contents of runtime_stub/*.h by file name.
std::map<std::string, std::string> runtime_stub_files();

}  // namespace onnx2cpp::driver
