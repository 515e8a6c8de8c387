// What a file declares, for callers that choose their options by it.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "compiler/import/document.h"

namespace onnx2cpp {

/// The inputs that have no initializer, in the order that test data numbers them.
std::vector<importer::InputDef> declared_inputs(const std::filesystem::path& file);

std::vector<std::string> declared_outputs(const std::filesystem::path& file);

/// What the main graph computes on its way to `outputs`, each tensor after those that it comes from.
std::vector<std::string> computed_tensors(const std::filesystem::path& file,
                                          const std::vector<std::string>& outputs);

}  // namespace onnx2cpp
