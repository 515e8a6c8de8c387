// Sequences and optionals on their way into and out of a call.
#pragma once

#include <filesystem>

#include "compiler/import/document.h"
#include "compiler/ir/model.h"
#include "onnx2cpp/loaded_model.h"

namespace onnx2cpp::driver {

/// Reads the value of `input` from a file, and names each of its tensors.
Inputs read_input(const importer::InputDef& input, const std::filesystem::path& file);
/// The same for an output. It leaves out what is absent.
std::map<std::string, Tensor> read_output(const Report& report, const std::string& name,
                                          const std::filesystem::path& file);

/// Whether `name` is that of the input, or of one of its elements.
bool belongs_to(const std::string& name, const importer::InputDef& input);
/// Marks the outputs that a call which ended with these `dims` did not give.
void mark_absent(const ir::Signature& signature, const std::vector<int64_t>& dims,
                 std::vector<Tensor>& outputs);

}  // namespace onnx2cpp::driver
