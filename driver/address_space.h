#pragma once

#include <filesystem>

#include "codegen/ir/kernel.h"
#include "compiler/target/target.h"
#include "onnx2cpp/report.h"

namespace onnx2cpp::driver {

/// Throws ModelError if the target has 32 bits, and a size or a position in the model needs more.
void check_address_space(const std::filesystem::path& file, const Target& target, const Report& report,
                         const kernel::Module& module);

}  // namespace onnx2cpp::driver
