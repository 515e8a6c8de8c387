#include "compiler/passes/update_in_place.h"

#include <algorithm>

namespace onnx2cpp::passes {
namespace {

using namespace ir;

/// The addresses that an access may touch. Without bounds it is the whole buffer.
struct Range {
  std::optional<std::pair<Dim, Dim>> bounds;

  bool overlaps(const Range& other) const {
    return !bounds || !other.bounds ||
           !(always_less(bounds->second, other.bounds->first) ||
             always_less(other.bounds->second, bounds->first));
  }
};

Range range_of(const Stage& stage, const Location& location, const std::vector<int>& lookups) {
  if (!lookups.empty()) return {};
  return {std::pair(location.address.lowest(stage.space), location.address.highest(stage.space))};
}

/// Whether the stage stores to the very element that the load reads, and to nothing else before.
bool reads_own_element(const Stage& stage, const Expression& load) {
  const IndexMap position = identity_map(stage.space);
  return stage.reduction() < 0 && load.operands.empty() && stage.output_lookups.empty() &&
         load.location.address.through(position) == stage.output.address.through(position);
}

bool keeps_values(const Step& step, int twin, int state) {
  const auto* stage = std::get_if<Stage>(&step.action);
  return stage != nullptr && stage->output.buffer == twin && stage->formula.size() == 1 &&
         stage->formula[0].location.buffer == state && reads_own_element(*stage, stage->formula[0]);
}

bool is_safe(const Steps& steps, int twin, int state) {
  std::vector<Range> written;
  for (const Step& step : steps) {
    const auto* stage = std::get_if<Stage>(&step.action);
    if (stage == nullptr) {
      const std::vector<int> buffers = buffers_of(step);
      if (std::ranges::count(buffers, twin) > 0) written.emplace_back();
      if (std::ranges::count(buffers, state) > 0 && !written.empty()) return false;
      continue;
    }
    const bool writes = stage->output.buffer == twin;
    for (const Expression& load : stage->formula) {
      if (load.location.buffer != state) continue;
      const Range read = range_of(*stage, load.location, load.operands);
      // The parts of the twin are disjoint, so no earlier write was to the stage's own elements.
      if (writes && !stage->in_place && reads_own_element(*stage, load)) continue;
      if (writes && read.overlaps(range_of(*stage, stage->output, stage->output_lookups))) return false;
      if (std::ranges::any_of(written, [&](const Range& range) { return range.overlaps(read); }))
        return false;
    }
    if (writes && !keeps_values(step, twin, state))
      written.push_back(range_of(*stage, stage->output, stage->output_lookups));
  }
  return true;
}

}  // namespace

bool update_in_place(Steps& steps, int twin, int state) {
  if (!is_safe(steps, twin, state)) return false;
  std::erase_if(steps, [&](const Step& step) { return keeps_values(step, twin, state); });
  for (Step& step : steps) {
    if (auto* stage = std::get_if<Stage>(&step.action); stage != nullptr && stage->output.buffer == twin) {
      stage->in_place |= std::ranges::any_of(stage->formula, [&](const Expression& load) {
        return load.location.buffer == state && reads_own_element(*stage, load);
      });
    }
    for_each_location(step, true, [&](Location& location) {
      if (location.buffer == twin) location.buffer = state;
    });
  }
  return true;
}

}  // namespace onnx2cpp::passes
