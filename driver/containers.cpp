#include "driver/containers.h"

#include <algorithm>

#include "compiler/base/check.h"
#include "compiler/import/outline.h"
#include "onnx2cpp/tensor_file.h"

namespace onnx2cpp {
namespace driver {
namespace {

importer::StoredContainer read_container(const std::filesystem::path& file, bool is_optional) {
  try {
    return importer::read_container_file(file, is_optional);
  } catch (const ModelError& error) {  // Bad data is no fault of the model's.
    fail<UsageError>("{}: {}", file.string(), error.what());
  }
}

Inputs named_tensors(const std::string& name, importer::StoredContainer stored) {
  Inputs named;
  for (Tensor& tensor : stored.tensors)
    named.emplace(stored.is_sequence ? element_name(name, named.size()) : name, std::move(tensor));
  return named;
}

}  // namespace

Inputs read_input(const importer::InputDef& input, const std::filesystem::path& file) {
  if ((!input.is_sequence && !input.is_optional) || file.extension() == ".npy")
    return {{input.name, read_tensor(file)}};
  importer::StoredContainer stored = read_container(file, input.is_optional);
  if (!stored.tensors.empty()) return named_tensors(input.name, std::move(stored));
  if (input.is_optional && stored.is_sequence) {
    fail<UsageError>(
        "{}: an optional input cannot hold an empty sequence, which has no pointer to tell it from none",
        file.string());
  }
  return {{input.name, Tensor{.absent = true}}};
}

std::map<std::string, Tensor> read_output(const Report& report, const std::string& name,
                                          const std::filesystem::path& file) {
  for (const Container& container : report.containers) {
    if (!container.is_input && container.name == name)
      return named_tensors(name, read_container(file, container.is_optional));
  }
  return {{name, read_tensor(file)}};
}

bool belongs_to(const std::string& name, const importer::InputDef& input) {
  return name == input.name ||
         (input.is_sequence && name.starts_with(input.name + "[") && name.ends_with(']'));
}

void mark_absent(const ir::Signature& signature, const std::vector<int64_t>& dims,
                 std::vector<Tensor>& outputs) {
  for (const Container& container : signature.containers) {
    int64_t count = container.length_dim ? dims[*container.length_dim] : std::ssize(container.tensors);
    if (container.presence_dim && dims[*container.presence_dim] == 0) count = 0;
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (std::find(container.tensors.begin() + count, container.tensors.end(), signature.outputs[i].name) !=
          container.tensors.end()) {
        outputs[i] = {.type = outputs[i].type, .absent = true};
      }
    }
  }
}

}  // namespace driver

Inputs read_input_files(const std::filesystem::path& model,
                        const std::map<std::string, std::filesystem::path>& files) {
  if (files.empty()) return {};
  const std::vector<importer::InputDef> declared = declared_inputs(model);
  Inputs inputs;
  for (const auto& [name, file] : files) {
    const auto input = std::ranges::find(declared, name, &importer::InputDef::name);
    inputs.merge(driver::read_input(input == declared.end() ? importer::InputDef{name} : *input, file));
  }
  return inputs;
}

}  // namespace onnx2cpp
