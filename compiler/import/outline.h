// What a file declares, for callers that choose their options by it.
#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "compiler/import/document.h"

namespace onnx2cpp {

/// The inputs that have no initializer, in the order that test data numbers them.
std::vector<importer::InputDef> declared_inputs(const std::filesystem::path& file);

std::vector<std::string> declared_outputs(const std::filesystem::path& file);

struct ComputedTensors {
  std::vector<std::string> all;  ///< Each after those that it comes from.
  std::set<std::string> quantized;
};

/// What the main graph computes on its way to `outputs`, except for the real values inside quantized layers.
ComputedTensors computed_tensors(const std::filesystem::path& file, const std::vector<std::string>& outputs);

}  // namespace onnx2cpp
