// How a stage appears in generated code and in reports.
#pragma once

#include <string>

#include "codegen/kernels/stage_facts.h"

namespace onnx2cpp::kernel {

/// An identifier made of the layer's position and the name of its ONNX node.
std::string kernel_name(const StageFacts& facts, int position, const std::string& model_name);

/// The ONNX nodes that the stage computes. It holds text from the model.
std::string describe_origins(const ir::Stage& stage);

/// The sizes of the stage's operands and result.
int64_t bytes_moved(const StageFacts& facts);

}  // namespace onnx2cpp::kernel
