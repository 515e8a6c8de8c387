#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "onnx2cpp/tensor.h"

namespace onnx2cpp {

/// Reads a NumPy .npy file, or else a serialised TensorProto.
Tensor read_tensor(const std::filesystem::path& file);

/// Reads a file for each of the model's inputs that `files` names. A SequenceProto gives a tensor for each
/// element, and an OptionalProto what it holds.
std::map<std::string, Tensor> read_input_files(const std::filesystem::path& model,
                                               const std::map<std::string, std::filesystem::path>& files);

/// Writes a NumPy .npy file for each tensor that is not absent, or if that fails leaves them all as they
/// were. A type that NumPy lacks is widened.
void write_npy_files(const std::vector<Tensor>& tensors, const std::vector<std::string>& file_names,
                     const std::filesystem::path& folder);

/// For each name of a tensor a file name without a folder, distinct even where case is ignored.
std::vector<std::string> npy_file_names(const std::vector<std::string>& names);

}  // namespace onnx2cpp
