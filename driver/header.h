#pragma once

#include <string>

#include "onnx2cpp/report.h"

namespace onnx2cpp::driver {

/// NAME.h, which serves every back end: all but NAME_invoke is inline.
std::string print_header(const Report& report);

}  // namespace onnx2cpp::driver
