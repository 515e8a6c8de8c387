#pragma once

#include <cstdint>
#include <map>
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
};

}  // namespace onnx2cpp
