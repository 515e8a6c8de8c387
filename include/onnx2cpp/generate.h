// A model in, source or object files out.
#pragma once

#include <filesystem>
#include <functional>
#include <iosfwd>
#include <map>
#include <string>
#include <vector>

#include "onnx2cpp/error.h"
#include "onnx2cpp/options.h"
#include "onnx2cpp/report.h"

namespace onnx2cpp {

struct GeneratedCode {
  Report report;
  /// What writes each file, by name. Weights become text only then, since it is three times their size.
  std::map<std::string, std::function<void(std::ostream&)>> files;

  std::string contents(const std::string& name) const;
};

/// Compiles a model, and writes nothing yet. The files depend on nothing but the model, the options and the
/// version.
GeneratedCode generate(const std::filesystem::path& model, const Options& options,
                       const EmitOptions& emit = {});

/// Writes the files, and removes those that the model's previous manifest lists and that are no
/// longer among them. Throws UsageError, with nothing changed, where another file is in the way.
void write_folder(const GeneratedCode& code, const std::filesystem::path& folder);

/// Throws what `generate` would for wrong options or a model that it cannot import, in much less time.
void check_model(const std::filesystem::path& model, const Options& options, const EmitOptions& emit = {});

/// The model's file, and then those of its external data.
std::vector<std::filesystem::path> model_files(const std::filesystem::path& model);

/// Compiles a model only as far as its report.
Report inspect(const std::filesystem::path& model, const Options& options);

}  // namespace onnx2cpp
