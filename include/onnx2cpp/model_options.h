#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "onnx2cpp/tensor.h"

namespace onnx2cpp {

/// The values min, min + step, ... up to max. It is fixed where min equals max.
struct Extent {
  int64_t min = 1;
  int64_t max = 1;
  int64_t step = 1;

  bool operator==(const Extent&) const = default;
};

/// The type and shape of what a user's function computes.
struct CustomOutput {
  std::optional<int> like_input;  ///< If set, they are those of this input of the node.
  ElementType type = ElementType::Float32;
  /// Each extent is a number, or the name of a dimension of the model's inputs.
  std::vector<std::variant<int64_t, std::string>> shape;
};

/// The options that decide which function of its inputs a model is, and so its signature.
struct ModelOptions {
  /// `--dim`: extents by the name of a symbolic dimension.
  std::map<std::string, Extent> dims;
  /// `--shape`: extents by the name of an input.
  std::map<std::string, std::vector<Extent>> shapes;
  /// `--bound`: the largest shapes of tensors whose extents depend on data.
  std::map<std::string, std::vector<int64_t>> bounds;
  /// `--const`: inputs to turn into constants. Text is a comma-separated list of values, which
  /// takes the input's declared type and shape.
  std::map<std::string, std::variant<std::string, Tensor>> constants;
  /// `--output`: tensors at which to cut the graph. Empty keeps the model's own outputs.
  std::vector<std::string> outputs;
  /// `--state`: by the name of a tensor, the input that gets its value in the next call.
  std::map<std::string, std::string> states;
  /// `--custom-op`: the C function for each node of an operator, named as `OP` or `DOMAIN::OP`.
  std::map<std::string, std::string> custom_ops;
  /// `--custom-node`: the same by the name of a node.
  std::map<std::string, std::string> custom_nodes;
  /// `--custom-output`: by the name of such a node's output, or of its operator.
  std::map<std::string, CustomOutput> custom_outputs;
};

}  // namespace onnx2cpp
