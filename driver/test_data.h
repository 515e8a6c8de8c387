// ONNX's layout for test data: test_data_set_N/input_K.pb and output_K.pb.
#pragma once

#include <filesystem>
#include <set>
#include <vector>

#include "onnx2cpp/loaded_model.h"

namespace onnx2cpp::driver {

/// The sets in `folder` in order, or else `folder` itself if it is one.
std::vector<std::filesystem::path> find_data_sets(const std::filesystem::path& folder);

/// Whether the set has a file for every input that the model declares.
bool has_all_inputs(const std::filesystem::path& set, const std::filesystem::path& model);
/// The files are numbered as if the model did not have the inputs `left_out`.
Inputs read_inputs(const std::filesystem::path& set, const std::filesystem::path& model,
                   const std::set<std::string>& left_out = {});
/// In the order of the report's outputs, and then any elements of sequences for which it has no place.
std::vector<Tensor> read_outputs(const std::filesystem::path& set, const std::filesystem::path& model,
                                 const Report& report);

}  // namespace onnx2cpp::driver
