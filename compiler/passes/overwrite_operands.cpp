#include <algorithm>

#include "compiler/passes/passes.h"

namespace onnx2cpp::passes {
namespace {

using namespace ir;

/// Whether each load of the buffer is of the very element that is about to be stored, and is no term of a
/// sum.
bool reads_only_own_elements(const Stage& stage, int buffer) {
  std::vector<bool> in_terms(stage.formula.size());
  for (int i = length(stage.formula) - 1; i >= 0; --i) {
    const Expression& value = stage.formula[i];
    for (const int operand : value.operands)
      in_terms[operand] = in_terms[operand] || in_terms[i] || value.is_reduction();
    if (value.location.buffer == buffer &&
        (in_terms[i] || !value.operands.empty() || value.location.address != stage.output.address))
      return false;
  }
  return true;
}

}  // namespace

void overwrite_operands(Schedule& schedule) {
  std::vector<Buffer>& buffers = schedule.buffers;
  std::vector<int> first_use(buffers.size(), -1);
  std::vector<int> last_use(buffers.size());
  for (int i = 0; i < length(schedule.steps); ++i) {
    for (const int id : buffers_of(schedule.steps[i])) {
      if (first_use[id] < 0) first_use[id] = i;
      last_use[id] = i;
    }
  }
  std::vector<int> home = natural_order(length(buffers));
  for (int i = 0; i < length(schedule.steps); ++i) {
    const auto move_home = [&] {
      for_each_location(schedule.steps[i], true,
                        [&](Location& location) { location.buffer = home[location.buffer]; });
    };
    move_home();
    auto* stage = std::get_if<Stage>(&schedule.steps[i].action);
    if (stage == nullptr || stage->in_place || !stage->factors.empty() || !stage->crops.empty() ||
        !stage->output_lookups.empty())
      continue;
    const int result = stage->output.buffer;
    if (buffers[result].kind != Buffer::Kind::Workspace || first_use[result] != i) continue;
    for (const int id : buffers_of(schedule.steps[i])) {
      if (id == result || last_use[id] != i || buffers[id].kind != Buffer::Kind::Workspace ||
          buffers[id].type != buffers[result].type || buffers[id].size != buffers[result].size ||
          !reads_only_own_elements(*stage, id))
        continue;
      home[result] = id;
      last_use[id] = last_use[result];
      stage->in_place = true;
      move_home();
      break;
    }
  }
}

}  // namespace onnx2cpp::passes
