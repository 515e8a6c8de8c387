#pragma once

#include "driver/executable.h"

namespace onnx2cpp::driver {

/// Times whole calls for about `seconds`, and then as long again by layer if the code profiles.
Timing benchmark(const Executable& executable, const Arguments& arguments, double seconds);

}  // namespace onnx2cpp::driver
