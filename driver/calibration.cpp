#include "driver/calibration.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "compiler/base/check.h"
#include "compiler/import/messages.h"
#include "compiler/import/outline.h"
#include "driver/tensors.h"
#include "onnx2cpp/tensor_file.h"

namespace onnx2cpp::driver {
namespace {

namespace fs = std::filesystem;
using importer::InputDef;

/// The tensor files and the folders in `folder`, in order. Hidden ones are other tools' litter.
std::vector<fs::path> entries_of(const fs::path& folder) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const fs::path& path = entry.path();
    std::error_code ignored;
    const bool wanted =
        path.extension() == ".npy" || path.extension() == ".pb" || entry.is_directory(ignored);
    if (wanted && !path.filename().string().starts_with('.')) entries.push_back(path);
  }
  if (error) fail<UsageError>("cannot read the folder {}: {}", folder.string(), error.message());
  std::ranges::sort(entries);
  return entries;
}

std::map<std::string, fs::path> files_in_subfolder(const fs::path& folder,
                                                   const std::vector<InputDef>& inputs) {
  std::vector<std::string> names;
  for (const InputDef& input : inputs) names.push_back(input.name);
  const std::vector<std::string> plain_names = npy_file_names(names);
  std::map<std::string, fs::path> by_stem;
  for (const fs::path& file : entries_of(folder)) by_stem[file.stem().string()] = file;
  const auto has = [&](const std::string& stem) { return by_stem.contains(stem); };

  // All go by one rule, because an input may be named as another one is numbered.
  std::vector<std::string> plain, numbered;
  for (size_t i = 0; i < names.size(); ++i) {
    plain.push_back(has(names[i]) ? names[i] : fs::path(plain_names[i]).stem().string());
    numbered.push_back(fmt::format("input_{}", i));
  }
  const std::vector<std::string>& stems = std::ranges::all_of(numbered, has) ? numbered : plain;
  std::map<std::string, fs::path> files;
  for (size_t i = 0; i < names.size(); ++i) {
    if (!has(stems[i]))
      fail<UsageError>("{} has no file for the input {:?}. Add {}", folder.string(), names[i],
                       plain_names[i]);
    files[names[i]] = by_stem.at(stems[i]);
  }
  return files;
}

std::string declaration_of(const InputDef& input) {
  if (!input.shape) return std::string(name_of(*input.type));
  std::vector<std::string> extents;
  for (const auto& [value, name] : *input.shape)
    extents.push_back(value ? std::to_string(*value) : importer::printable(name.empty() ? "?" : name));
  return fmt::format("{}[{}]", name_of(*input.type), fmt::join(extents, ", "));
}

bool shape_fits(const InputDef& input, const std::vector<int64_t>& shape) {
  return !input.shape || std::ranges::equal(*input.shape, shape,
                                            [](const importer::DeclaredExtent& declared, int64_t extent) {
                                              return declared.value.value_or(extent) == extent;
                                            });
}

void check_file(const fs::path& file, const Tensor& tensor, const InputDef& input) {
  const auto refuse = [&](std::string_view remedy) {
    fail<UsageError>("{} holds {}, but the input {:?} is {}. {}", file.string(), type_and_shape(tensor),
                     input.name, declaration_of(input), remedy);
  };
  // Unlike `run`, this takes no integers for floats: they are usually pixels that were not normalised.
  if (is_float(tensor.type) != is_float(*input.type) || !convert(tensor, *input.type))
    refuse("Save it as the model gets it, after your preprocessing");
  if (!shape_fits(input, tensor.shape)) refuse("Save it in that shape, with every axis");
}

Sample make_sample(const fs::path& path, const std::vector<InputDef>& inputs) {
  Sample sample{path};
  if (fs::is_directory(path)) {
    sample.files = files_in_subfolder(path, inputs);
  } else if (inputs.size() == 1) {
    sample.files[inputs[0].name] = path;
  } else {
    fail<UsageError>(
        "{} cannot be a sample, because the model has {} inputs. Give each sample a subfolder, with a file "
        "named after each input",
        path.string(), inputs.size());
  }
  for (const InputDef& input : inputs) {
    const fs::path& file = sample.files.at(input.name);
    const Tensor tensor = read_tensor(file);
    check_file(file, tensor, input);
    sample.shapes[input.name] = tensor.shape;
    sample.chooses_extents |=
        !input.shape || std::ranges::any_of(*input.shape, [](const auto& extent) { return !extent.value; });
  }
  return sample;
}

/// Whether a build that has `report`, and that was made for `example`, takes `value` for the input `name`.
bool takes(const Report& report, const std::string& name, const Tensor& example, const Tensor& value) {
  const auto input = std::ranges::find(report.inputs, name, &TensorInfo::name);
  // It has become a constant.
  if (input == report.inputs.end()) return value.shape == example.shape && value.bytes == example.bytes;
  if (value.shape.size() != example.shape.size()) return false;
  for (size_t axis = 0; axis < value.shape.size(); ++axis) {
    if (!input->dims[axis] && value.shape[axis] != example.shape[axis]) return false;
  }
  return true;
}

}  // namespace

Inputs Sample::read() const {
  Inputs inputs;
  for (const auto& [name, file] : files) inputs[name] = read_tensor(file);
  return inputs;
}

std::vector<Sample> find_samples(const fs::path& folder, const fs::path& model) {
  const std::vector<InputDef> inputs = declared_inputs(model);
  for (const InputDef& input : inputs) {
    if (!input.type || input.is_sequence) {
      fail(
          "{}: the input {:?} is of the type {}, which cannot be calibrated. Export the model with tensors "
          "only",
          model.string(), input.name, input.type_name);
    }
  }
  std::vector<Sample> samples;
  for (const fs::path& path : entries_of(folder)) samples.push_back(make_sample(path, inputs));
  if (samples.empty())
    fail<UsageError>("{} holds no samples: neither .npy or .pb files, nor subfolders of them",
                     folder.string());
  std::ranges::stable_sort(samples, {}, &Sample::shapes);
  return samples;
}

SampleRunner::SampleRunner(fs::path model, Options options)
    : model_(std::move(model)), options_(std::move(options)) {}

const Report& SampleRunner::build_for(const Inputs& inputs) {
  const auto fits = [&](const auto& input) {
    return takes(loaded_->report(), input.first, built_for_.at(input.first), input.second);
  };
  if (!loaded_ || !std::ranges::all_of(inputs, fits)) {
    loaded_ = std::make_unique<LoadedModel>(model_, options_, inputs);
    built_for_ = inputs;
  }
  return loaded_->report();
}

std::map<std::string, Tensor> SampleRunner::run(const Sample& sample) {
  const Inputs inputs = sample.read();
  std::map<std::string, Tensor> outputs;
  try {
    const Report& report = build_for(inputs);
    std::vector<Tensor> tensors = loaded_->run(inputs);
    for (size_t i = 0; i < tensors.size(); ++i) outputs[report.outputs[i].name] = std::move(tensors[i]);
  } catch (const ShapeError& error) {
    if (!sample.chooses_extents) throw;
    fail<UsageError>("{} has a shape that the model cannot take: {}", sample.path.string(), error.what());
  } catch (const UsageError& error) {
    fail<UsageError>("{}: {}", sample.path.string(), error.what());
  }
  return outputs;
}

}  // namespace onnx2cpp::driver
