// The sample inputs that `quantize` takes ranges from.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <vector>

#include "onnx2cpp/loaded_model.h"

namespace onnx2cpp::driver {

/// Its values stay on disk, since all samples together may not fit in memory.
struct Sample {
  std::filesystem::path path;                          ///< Its file or its folder.
  std::map<std::string, std::filesystem::path> files;  ///< By input.
  std::map<std::string, std::vector<int64_t>> shapes;  ///< Likewise.
  bool chooses_extents = false;                        ///< Whether the model leaves any of them open.

  Inputs read() const;
};

/// Checks every file against the model's inputs. Samples of the same shapes come together.
std::vector<Sample> find_samples(const std::filesystem::path& folder, const std::filesystem::path& model);

/// Runs a model on samples, and builds it again where one does not fit the last build.
class SampleRunner {
 public:
  SampleRunner(std::filesystem::path model, Options options);

  /// The outputs by name. An error that the sample causes names it.
  std::map<std::string, Tensor> run(const Sample& sample);

 private:
  const Report& build_for(const Inputs& inputs);

  std::filesystem::path model_;
  Options options_;
  std::unique_ptr<LoadedModel> loaded_;
  Inputs built_for_;
};

}  // namespace onnx2cpp::driver
