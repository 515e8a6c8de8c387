// Fits values for inputs to a model, and a model's options to such values.
#pragma once

#include <filesystem>

#include "driver/compile.h"
#include "onnx2cpp/loaded_model.h"

namespace onnx2cpp::driver {

/// `options` with the constants that are tensors in their inputs' declared types.
ModelOptions with_converted_constants(const std::filesystem::path& file, ModelOptions options);

/// `options` with a shape for each example, except for the extents that it already decides.
ModelOptions with_shapes_of(const std::filesystem::path& file, ModelOptions options, const Inputs& examples);

/// Compiles for the examples' shapes, and with those of them as constants that have to be.
Compilation compile_for(const std::filesystem::path& file, Options options, const Inputs& examples);

/// Throws UsageError if there is a value for an input that `--state` keeps.
void refuse_states(const Report& report, const Inputs& inputs);

/// What NAME_invoke takes.
struct Arguments {
  std::vector<Tensor> inputs;
  std::vector<int64_t> dims;  ///< Those that the call works out are zero.
};

/// Orders and converts the values, and reads the run-time dimensions from their shapes.
Arguments bind_inputs(const Report& report, const Inputs& inputs);

/// `given` plus values for the other inputs, the same on every machine. Each run-time dimension that
/// is still open lies `size` of the way from its least value to its greatest. At 0, optional
/// inputs are left out.
Inputs with_seeded_inputs(const Report& report, Inputs given, double size);

}  // namespace onnx2cpp::driver
