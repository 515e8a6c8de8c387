#pragma once

#include <string>

#include "onnx2cpp/report.h"

namespace onnx2cpp::driver {

/// The part of a model's header that declares and describes the functions that the user defines.
std::string declare_custom_functions(const Report& report);

}  // namespace onnx2cpp::driver
