#pragma once

#include <filesystem>

#include "codegen/kernels/program.h"
#include "compiler/ir/model.h"
#include "compiler/ir/schedule.h"
#include "onnx2cpp/report.h"

namespace onnx2cpp::driver {

/// Gathers what the stages found out, and gives tensors and dimensions their identifiers.
Report describe(const ir::Model& model, const kernel::Program& program);

/// Adds the scale and the zero point to each input and output that `file` quantizes as a whole.
void describe_quantization(const std::filesystem::path& file, Report& report);

}  // namespace onnx2cpp::driver
