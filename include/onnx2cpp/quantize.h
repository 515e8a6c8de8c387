// A float32 model and sample inputs in, an int8 ONNX model out.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "onnx2cpp/error.h"
#include "onnx2cpp/model_options.h"

namespace onnx2cpp {

struct QuantizeOptions {
  /// `--calibration`: a folder with a .npy or .pb file for each sample, or a subfolder for each.
  std::filesystem::path calibration;
  /// `--keep-float`: the names of nodes to leave as they are.
  std::set<std::string> keep_float;
  /// `--dim`: bounds that let one build run samples of several sizes. They do not affect the result.
  std::map<std::string, Extent> dims;
  /// If set, it is told of each long step as that starts.
  std::function<void(std::string_view activity)> progress;
};

/// How far a tensor of the quantized model is from the float model's, over all samples.
struct QuantizationError {
  std::string tensor;
  std::string node;     ///< The layer that computes it, as `keep_float` names it. Empty for an output.
  std::string op_type;  ///< Likewise.
  double signal = 0;    ///< The sum of the squares of the float model's values.
  double noise = 0;     ///< The sum of the squares of the differences.
  double largest_error = 0;
  int64_t other_shapes = 0;  ///< The samples that do not count, because the two shapes differ.

  double signal_to_noise_db() const;
};

struct QuantizeReport {
  int64_t samples = 0;
  std::vector<QuantizationError> layers;  ///< Each includes the error of the layers before it.
  std::vector<QuantizationError> outputs;
};

/// Writes a model with QuantizeLinear and DequantizeLinear to `output`. Its inputs and outputs are those of
/// `model`. If it throws, `output` is as it was.
QuantizeReport quantize(const std::filesystem::path& model, const std::filesystem::path& output,
                        const QuantizeOptions& options);

}  // namespace onnx2cpp
