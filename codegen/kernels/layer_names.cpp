#include "codegen/kernels/layer_names.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace onnx2cpp::kernel {
namespace {

/// The letters and digits at the end of `text`, where exporters put what is particular, joined by
/// underscores.
std::string identifier_part(std::string_view text) {
  constexpr size_t kLongest = 40;
  std::string part;
  for (const char c : text.substr(text.size() - std::min(text.size(), kLongest))) {
    if ((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9')) {
      part += c;
    } else if (!part.empty() && part.back() != '_') {
      part += '_';
    }
  }
  if (part.ends_with('_')) part.pop_back();
  return part;
}

}  // namespace

std::string describe_origins(const ir::Stage& stage) {
  constexpr int kMostNamed = 8;
  std::vector<std::string> names;
  for (const auto& origin : stage.origins) {
    if (length(names) == kMostNamed) {
      names.emplace_back("...");
      break;
    }
    names.push_back(names.empty() && !origin->name.empty()
                        ? fmt::format("{} \"{}\"", origin->op_type, origin->name)
                        : origin->op_type);
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

std::string kernel_name(const StageFacts& facts, int position, const std::string& model_name) {
  const auto& origins = facts.stage.origins;
  std::string part = origins.empty() ? "" : identifier_part(origins[0]->name);
  if (part.empty()) part = identifier_part(origins.empty() ? facts.kind() : origins[0]->op_type);
  const std::string name = fmt::format("layer{}_{}", position, part);
  // Names that start with the model's own belong to its header.
  return name.starts_with(model_name + "_") ? "k" + name : name;
}

int64_t bytes_moved(const StageFacts& facts) {
  const ir::Stage& stage = facts.stage;
  const auto bytes_of_access = [&](const ir::Location& location, const auto& varies) {
    const ir::Buffer& buffer = facts.buffers[location.buffer];
    Dim elements = 1;
    for (int axis = 0; axis < stage.rank(); ++axis) elements *= varies(axis) ? stage.space[axis] : 1;
    return std::min(elements.max(), buffer.size.max()) * bytes_of(buffer.type);
  };
  int64_t total = bytes_of_access(stage.output, [&](int axis) { return axis < stage.output_rank; });
  for (int i = 0; i < length(stage.formula); ++i) {
    if (stage.formula[i].kind != ir::Expression::Kind::Load) continue;
    total += bytes_of_access(stage.formula[i].location, [&](int axis) { return facts.varies(i, axis); });
  }
  return total;
}

}  // namespace onnx2cpp::kernel
