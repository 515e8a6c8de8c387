// What a compiled model looks like from outside. A `name` is any text from the model; an
// `identifier` is what the generated header calls the same thing.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "onnx2cpp/container.h"
#include "onnx2cpp/custom_function.h"
#include "onnx2cpp/linear_quantization.h"
#include "onnx2cpp/model_options.h"
#include "onnx2cpp/tensor.h"

namespace onnx2cpp {

/// An extent that is known only at run time.
struct DimInfo {
  std::string name;
  std::string identifier;
  Extent bounds;
  bool from_caller = false;  ///< Otherwise the call works it out.
};

struct TensorInfo {
  std::string name;
  std::string identifier;
  ElementType type = ElementType::Float32;
  std::vector<int64_t> max_shape;
  /// For each axis, its position in the report's `dims` unless its extent is fixed.
  std::vector<std::optional<size_t>> dims;
  Labels labels;
  std::optional<LinearQuantization> quantization;  ///< If one holds for the whole tensor.

  int64_t max_elements() const;
  int64_t max_bytes() const;
};

/// An input that `--state` keeps between calls.
struct StateInfo {
  std::string name;
  std::string output;  ///< The tensor that gives its next value.
  ElementType type = ElementType::Float32;
  std::vector<Extent> shape;
};

struct NodeInfo {
  std::string name;
  std::string op_type;
};

/// One call of a kernel. Figures are at the largest extents.
struct LayerInfo {
  std::string function;  ///< Layers with identical code share one.
  std::string kind;
  std::string shapes;
  std::vector<NodeInfo> nodes;  ///< The ONNX nodes that it computes, the main one first.
  int64_t multiply_adds = 0;
  int64_t bytes_moved = 0;
  std::string target;
};

/// Layers from `begin` to before `end`. In a plan, layers count from the first of its target.
struct LayerRange {
  int begin = 0;
  int end = 0;
};

/// Memory that layers read or write, weights aside.
struct BufferInfo {
  std::string kind;    ///< "input", "output", "state" or "workspace".
  std::string name;    ///< Empty in the workspace.
  int64_t offset = 0;  ///< In the workspace or the state.
  int64_t bytes = 0;
  int64_t ring_rows = 0;  ///< If not zero, it holds only this many rows at a time.
  LayerRange live;        ///< While no other buffer may use its memory.
  std::vector<int> writers, readers;
};

/// Where one target's layers keep their results, and which of them run together.
struct PlanInfo {
  std::string target;
  int64_t workspace_bytes = 0;
  std::vector<BufferInfo> buffers;
  std::vector<LayerRange> chains;  ///< Each runs a few rows at a time.
  std::vector<LayerRange> loops;   ///< The model's own, inner ones first.
};

struct Report {
  std::string name;
  std::string target;  ///< Several are joined by commas, the best first.
  int threads = 1;
  bool profile = false;
  bool has_self_test = false;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  std::vector<DimInfo> dims;
  std::vector<Container> containers;  ///< The sequences and optionals that inputs and outputs belong to.
  std::vector<StateInfo> states;
  std::vector<CustomFunction> custom_functions;
  std::vector<LayerInfo> layers;  ///< Those of each target in turn.
  std::vector<PlanInfo> plans;    ///< One for each target.
  int64_t workspace_bytes = 0;
  int64_t state_bytes = 0;
  int64_t weight_bytes = 0;
  std::string weights_file;  ///< Its name, with `--weights file`.
  bool draws_random_numbers = false;
  /// What the code needs besides memcpy, memset, memmove and the compiler's helpers.
  std::vector<std::string> outside_symbols;
  std::vector<std::string> notes;     ///< Choices made for the user, such as a batch size of 1.
  std::vector<std::string> warnings;  ///< Parts of the model that fail if they are run.

  /// On the best target.
  int64_t multiply_adds() const;
  /// Such as "float32[1, frames, 10]", with the identifiers of run-time dimensions.
  std::string type_and_shape(const TensorInfo& tensor) const;
};

/// The speed of a model.
struct Timing {
  int64_t runs = 0;
  double best_seconds = 0;
  double median_seconds = 0;
  std::vector<double> layer_seconds;  ///< The median of each layer, if the model was built to profile.
};

/// The manifest's fields, with the layers, plans, notes and warnings, and the timing if there is one.
std::string to_json(const Report& report, const std::optional<Timing>& timing = std::nullopt);
/// Writes the same as one self-contained page. Throws UsageError if it cannot.
void write_html(const Report& report, const std::optional<Timing>& timing, const std::filesystem::path& file);

/// Such as "1..256" or "32..640:32", as `--dim` takes it.
std::string to_string(const Extent& extent);
/// Such as "float32[1, 0..255, 64]".
std::string type_and_shape(ElementType type, const std::vector<Extent>& shape);

}  // namespace onnx2cpp
