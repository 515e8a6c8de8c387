// Reads ONNX files. This component is the only one that sees protobuf.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "compiler/ir/model.h"
#include "onnx2cpp/model_options.h"
#include "onnx2cpp/tensor.h"

namespace onnx2cpp {

/// An input's value decides a rank, an axis or an extent, so it has to be a constant.
struct NeedsConstant : ModelError {
  NeedsConstant(const std::string& message, std::vector<std::string> names)
      : ModelError(message), inputs(std::move(names)) {}
  std::vector<std::string> inputs;  ///< The model's inputs that the value depends on.
};

/// Lowers a model to the graph IR. Messages name the file, the node, the operator and a remedy.
ir::Model import_model(const std::filesystem::path& file, const ModelOptions& options);

/// Reads a serialised TensorProto.
Tensor read_tensor_proto(const std::filesystem::path& file);

struct SupportedOperator {
  std::string domain;  ///< Such as "ai.onnx".
  std::string name;
  int first_opset = 1;
  int last_opset = 1;
  std::string limits;  ///< What it does not take, if anything.
};

/// Sorted by domain and name.
std::vector<SupportedOperator> supported_operators();

}  // namespace onnx2cpp
