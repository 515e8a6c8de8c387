#pragma once

#include <filesystem>

#include "codegen/ir/kernel.h"
#include "compiler/ir/model.h"
#include "compiler/target/target.h"
#include "onnx2cpp/options.h"
#include "onnx2cpp/report.h"

namespace onnx2cpp::driver {

/// What becomes of the imported graph, which holds a copy of the weights, once the passes have read it.
enum class Graph : uint8_t { Keep, Free };

/// A model that is ready for any back end.
struct Compilation {
  Target target;    ///< The best, if there are several.
  ir::Model model;  ///< As imported, before any pass.
  kernel::Module module;
  Report report;
  std::vector<std::byte> weights_file;  ///< With `--weights file`. The module then has no weights.
};

/// Runs the stages that all back ends share.
Compilation compile(const std::filesystem::path& file, const Options& options, Graph graph = Graph::Keep);

/// Runs the stages up to the import, for their errors.
void check_import(const std::filesystem::path& file, const Options& options);

/// Tells `options.progress`, if it is set.
void announce(const Options& options, std::string_view activity);

}  // namespace onnx2cpp::driver
