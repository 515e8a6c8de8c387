#include <algorithm>

#include "compiler/passes/float16.h"
#include "compiler/passes/passes.h"

namespace onnx2cpp::passes {
namespace {

using namespace ir;

/// Vector loads of halves are always whole, so they may read this far past the last one.
constexpr int64_t kPadding = 16;
constexpr int64_t kFewestWeights = 4 * kPadding;

/// Whether the load is a factor of the stage's product, or reads rows of a table such as an embedding.
bool reads_weights(const Stage& stage, int load) {
  const Expression& value = stage.formula[load];
  if (value.operands.empty()) {
    const int reduction = stage.reduction();
    return reduction >= 0 && stage.formula[reduction].kind == Expression::Kind::Contract &&
           std::ranges::count(stage.formula[reduction].operands, load) > 0;
  }
  return std::ranges::all_of(value.lookup_strides,
                             [](const Dim& stride) { return stride.min() >= kPadding; });
}

}  // namespace

void halve_weights(Schedule& schedule) {
  std::map<int, int> halved;
  for_each_stage(schedule.steps, [&](Stage& stage) {
    for (int i = 0; i < length(stage.formula); ++i) {
      int& buffer = stage.formula[i].location.buffer;
      if (stage.formula[i].kind != Expression::Kind::Load || !reads_weights(stage, i)) continue;
      const Array source = schedule.buffers[buffer].values;
      if (source.type() != Type::Float32 || source.size() < kFewestWeights) continue;

      if (!halved.contains(buffer)) {
        const std::optional<Array> halves = to_float16(source, kPadding);
        if (!halves) continue;
        halved[buffer] = length(schedule.buffers);
        schedule.buffers.push_back(
            {.kind = Buffer::Kind::Constant, .type = Type::UInt16, .size = source.size(), .values = *halves});
      }
      buffer = halved[buffer];
    }
  });
}

}  // namespace onnx2cpp::passes
