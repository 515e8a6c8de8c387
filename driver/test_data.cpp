#include "driver/test_data.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/base/check.h"
#include "compiler/import/outline.h"
#include "driver/containers.h"

namespace onnx2cpp::driver {
namespace {

namespace fs = std::filesystem;

fs::path tensor_file(const fs::path& set, std::string_view kind, size_t position) {
  return set / fmt::format("{}_{}.pb", kind, position);
}

void require_count(const fs::path& set, std::string_view kind, size_t count) {
  size_t found = 0;
  while (fs::exists(tensor_file(set, kind, found))) ++found;
  if (found != count) {
    fail<UsageError>("{} has {} {}_N.pb files, but the model needs {}", set.string(), found, kind, count);
  }
}

}  // namespace

std::vector<fs::path> find_data_sets(const fs::path& folder) {
  std::vector<fs::path> sets;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    if (entry.is_directory() && entry.path().filename().string().starts_with("test_data_set_"))
      sets.push_back(entry.path());
  }
  if (error) fail<UsageError>("cannot read the folder {}: {}", folder.string(), error.message());
  // Shorter names first, so that set 10 follows set 9.
  std::ranges::sort(sets, {}, [](const fs::path& set) { return std::pair(set.native().size(), set); });
  if (!sets.empty()) return sets;
  if (!fs::exists(tensor_file(folder, "input", 0)) && !fs::exists(tensor_file(folder, "output", 0))) {
    fail<UsageError>("{} holds neither test_data_set_N folders nor input_N.pb and output_N.pb files",
                     folder.string());
  }
  return {folder};
}

bool has_all_inputs(const fs::path& set, const fs::path& model) {
  return fs::exists(tensor_file(set, "input", declared_inputs(model).size() - 1));
}

Inputs read_inputs(const fs::path& set, const fs::path& model, const std::set<std::string>& left_out) {
  std::vector<importer::InputDef> declared = declared_inputs(model);
  std::erase_if(declared, [&](const importer::InputDef& input) { return left_out.contains(input.name); });
  require_count(set, "input", declared.size());
  Inputs inputs;
  for (size_t position = 0; position < declared.size(); ++position) {
    // The importer explains an unsupported type better than the tensor's reader could.
    if (declared[position].type)
      inputs.merge(read_input(declared[position], tensor_file(set, "input", position)));
  }
  return inputs;
}

std::vector<Tensor> read_outputs(const fs::path& set, const fs::path& model, const Report& report) {
  std::vector<std::string> declared = declared_outputs(model);
  for (const StateInfo& state : report.states) std::erase(declared, state.output);
  require_count(set, "output", declared.size());
  std::map<std::string, Tensor> named;
  for (size_t position = 0; position < declared.size(); ++position)
    named.merge(read_output(report, declared[position], tensor_file(set, "output", position)));
  std::vector<Tensor> outputs;
  for (const TensorInfo& output : report.outputs)
    outputs.push_back(named.contains(output.name) ? named.at(output.name) : Tensor{.absent = true});
  for (const TensorInfo& output : report.outputs) named.erase(output.name);
  for (auto& [name, tensor] : named) outputs.push_back(std::move(tensor));
  return outputs;
}

}  // namespace onnx2cpp::driver
