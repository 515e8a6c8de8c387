#include "driver/inputs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <random>

#include "compiler/import/import.h"
#include "compiler/import/messages.h"
#include "compiler/import/outline.h"
#include "compiler/import/spelling.h"
#include "driver/containers.h"
#include "driver/strings.h"
#include "driver/tensors.h"

namespace onnx2cpp::driver {
namespace {

using importer::InputDef;

Tensor convert_input(const std::string& name, const Tensor& value, ElementType type) {
  if (std::ssize(value.bytes) != count_bytes(value.type, value.shape)) {
    fail<UsageError>("the value for input {:?} has {} bytes, which is not the size of {}", name,
                     value.bytes.size(), type_and_shape(value));
  }
  std::optional<Tensor> converted = convert(value, type);
  if (!converted) {
    fail<UsageError>("input {:?} is {}, which cannot hold the {} values that it was given", name,
                     name_of(type), name_of(value.type));
  }
  return std::move(*converted);
}

/// An extent that the model or `--dim` decides is kept, and the example is checked against it later.
std::vector<Extent> extents_for(const InputDef& input, const Tensor& example, const ModelOptions& options) {
  std::vector<Extent> extents;
  for (const int64_t extent : example.shape) extents.push_back({extent, extent});
  if (!input.shape) return extents;
  if ((input.type == ElementType::String) != (example.type == ElementType::String))
    fail<UsageError>("input {:?} is {}, but was given {}", input.name, input.type_name,
                     type_and_shape(example));
  if (input.shape->size() != extents.size()) {
    fail<UsageError>("input {:?} has rank {}, but was given {}", input.name, input.shape->size(),
                     type_and_shape(example));
  }
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    const auto& [fixed, name] = (*input.shape)[axis];
    if (options.dims.contains(name)) extents[axis] = options.dims.at(name);
    if (fixed) extents[axis] = {*fixed, *fixed};
  }
  return extents;
}

using DimValues = std::vector<std::optional<int64_t>>;

/// Checks `value` against an input's shape, and records the run-time dimensions that it gives.
void read_dims(const Report& report, const TensorInfo& input, const Tensor& value, DimValues& dims) {
  const auto refuse = [&](const std::string& reason) {
    fail<UsageError>("input {:?} is {}, but was given {}{}", input.name, report.type_and_shape(input),
                     type_and_shape(value), reason);
  };
  if (value.shape.size() != input.max_shape.size()) refuse("");
  for (size_t axis = 0; axis < value.shape.size(); ++axis) {
    const int64_t extent = value.shape[axis];
    const std::optional<size_t> position = input.dims[axis];
    if (!position) {
      if (extent != input.max_shape[axis]) refuse("");
      continue;
    }
    const DimInfo& dim = report.dims[*position];
    const auto [min, max, step] = dim.bounds;
    if (extent < min || extent > max || (extent - min) % step != 0) {
      refuse(fmt::format(": {} is bounded to {}", dim.identifier, to_string(dim.bounds)));
    }
    if (dims[*position].value_or(extent) != extent)
      refuse(fmt::format(": elsewhere {} is {}", dim.identifier, *dims[*position]));
    dims[*position] = extent;
  }
}

/// Floats lie in [-1, 1). Integers of up to a byte take any value. Wider integers are often indices, so they
/// are 0 or 1.
Tensor seeded_tensor(ElementType type, const std::vector<int64_t>& shape, std::mt19937& generator) {
  if (type == ElementType::String) return seeded_strings(shape, generator);
  std::vector<double> values(count_elements(shape));
  for (double& value : values) {
    // The standard fixes what the generator gives, but not what distributions make of it.
    const auto bits = static_cast<uint32_t>(generator());
    if (is_float(type)) {
      value = bits * 0x1p-31 - 1;
    } else if (type != ElementType::Bool && bits_of(type) <= 8) {
      value = bits >> 24;  // It wraps into the type's range.
    } else {
      value = bits >> 31;
    }
  }
  return from_doubles(type, shape, values);
}

}  // namespace

ModelOptions with_converted_constants(const std::filesystem::path& file, ModelOptions options) {
  if (options.constants.empty()) return options;
  for (const InputDef& input : declared_inputs(file)) {
    const auto constant = options.constants.find(input.name);
    if (constant == options.constants.end() || !input.type) continue;
    if (auto* value = std::get_if<Tensor>(&constant->second))
      *value = convert_input(input.name, *value, *input.type);
  }
  return options;
}

ModelOptions with_shapes_of(const std::filesystem::path& file, ModelOptions options, const Inputs& examples) {
  if (examples.empty()) return options;
  const std::vector<InputDef> declared = declared_inputs(file);
  for (const auto& [name, example] : examples) {
    const auto input =
        std::ranges::find_if(declared, [&](const InputDef& each) { return belongs_to(name, each); });
    if (input == declared.end()) {
      std::vector<std::string> names;
      for (const InputDef& each : declared) names.push_back(each.name);
      fail<UsageError>("{} has no input {:?}{}. Its inputs are {}", file.string(), name,
                       importer::suggestion(name, {names.begin(), names.end()}), names);
    }
    if (options.shapes.contains(name) || options.constants.contains(name)) continue;
    if (input->is_sequence && name == input->name) {
      if (!example.absent)
        fail<UsageError>("input {:?} is a sequence. Give its elements, from {:?} on", name,
                         element_name(name, 0));
      options.shapes[name] = {{0, 0}};
    } else if (!example.absent) {
      options.shapes[name] = extents_for(*input, example, options);
    }
  }
  return options;
}

Compilation compile_for(const std::filesystem::path& file, Options options, const Inputs& examples) {
  options.model = with_shapes_of(file, std::move(options.model), examples);
  std::vector<std::string> notes;
  while (true) {
    try {
      Compilation compiled = compile(file, options);
      compiled.report.notes.insert(compiled.report.notes.end(), notes.begin(), notes.end());
      return compiled;
    } catch (const NeedsConstant& need) {
      const size_t known = notes.size();
      for (const std::string& name : need.inputs) {
        if (!examples.contains(name) || examples.at(name).absent ||
            !options.model.constants.emplace(name, examples.at(name)).second)
          continue;
        options.model.shapes.erase(name);
        notes.push_back(fmt::format(
            "input {:?} was made a constant, because its value decides a rank, an axis or an extent", name));
      }
      if (notes.size() == known) throw;
    }
  }
}

void refuse_states(const Report& report, const Inputs& inputs) {
  for (const StateInfo& state : report.states) {
    if (inputs.contains(state.name)) {
      fail<UsageError>(
          "input {:?} is a state, which starts from its reset. To give it a value, leave out --state",
          state.name);
    }
  }
}

Arguments bind_inputs(const Report& report, const Inputs& inputs) {
  Arguments arguments;
  DimValues dims(report.dims.size());
  for (const TensorInfo& input : report.inputs) {
    const auto value = inputs.find(input.name);
    if (value == inputs.end() || value->second.absent) {
      if (is_optional_input(report.containers, input.name)) {
        arguments.inputs.push_back({.type = input.type, .absent = true});
        continue;
      }
      fail<UsageError>("input {:?}, {}, has no value. Add --input {}", input.name,
                       report.type_and_shape(input), importer::shell_word(input.name + "=FILE"));
    }
    arguments.inputs.push_back(
        fit_strings(report, input, convert_input(input.name, value->second, input.type)));
    read_dims(report, input, arguments.inputs.back(), dims);
  }
  for (const DimInfo& dim : report.dims)
    arguments.dims.push_back(dims[arguments.dims.size()].value_or(dim.from_caller ? dim.bounds.min : 0));
  return arguments;
}

Inputs with_seeded_inputs(const Report& report, Inputs given, double size) {
  DimValues dims(report.dims.size());
  for (const TensorInfo& input : report.inputs) {
    if (given.contains(input.name) && !given.at(input.name).absent)
      read_dims(report, input, fit_strings(report, input, given.at(input.name)), dims);
  }
  std::mt19937 generator;
  for (const TensorInfo& input : report.inputs) {
    if (given.contains(input.name) || (size == 0 && is_optional_input(report.containers, input.name)))
      continue;
    std::vector<int64_t> shape = input.max_shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (!input.dims[axis]) continue;
      const auto [min, max, step] = report.dims[*input.dims[axis]].bounds;
      const int64_t steps = (max - min) / step;
      shape[axis] = dims[*input.dims[axis]].value_or(
          min + step * static_cast<int64_t>(static_cast<double>(steps) * size));
    }
    given[input.name] = seeded_tensor(input.type, shape, generator);
  }
  return given;
}

}  // namespace onnx2cpp::driver
