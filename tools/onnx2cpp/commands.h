#pragma once

#include "tools/onnx2cpp/command_line.h"

namespace onnx2cpp::cli {

enum class ExitStatus : uint8_t { Success = 0, Mismatch = 1, Usage = 2, BadModel = 3, Bug = 70 };

/// Carries out a command and prints its results. Throws what the library throws.
ExitStatus execute(Request request);

}  // namespace onnx2cpp::cli
