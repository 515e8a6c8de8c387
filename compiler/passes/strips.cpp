#include "compiler/passes/strips.h"

#include <algorithm>

#include "compiler/passes/row_chain.h"

namespace onnx2cpp::passes {
namespace {

using namespace ir;

/// The output axis that steps through the location's row by `stride`, if all other axes stay within one step.
int axis_of_strips(const Stage& stage, const Location& location, const Dim& stride, const Dim& pitch) {
  const int rows = row_axis_of(stage);
  if (rows < 0 || location.row != axis(rows)) return -1;
  for (int i = 0; i < stage.output_rank; ++i) {
    if (i == rows || location.address.stride(i) != stride || stride * stage.space[i] != pitch ||
        std::ranges::count(stage.factors, i, &Factor::output_axis) > 0)
      continue;
    if (location.address.with_stride(rows, 0).with_stride(i, 0).stays_within(stride, stage.space)) return i;
  }
  return -1;
}

/// The longest stride within a row of the stage's result.
Dim widest_stride(const Stage& stage) {
  Dim widest;
  for (int i = 0; i < stage.output_rank; ++i) {
    if (i != row_axis_of(stage) && stage.output.address.stride(i).max() > widest.max())
      widest = stage.output.address.stride(i);
  }
  return widest;
}

/// The longest run from `first` that ends with all its buffers read, or one with no stages.
StripRun run_from(const Steps& steps, int first, const std::vector<Buffer>& buffers,
                  const std::vector<int>& uses) {
  constexpr int kLongestRun = 8;
  StripRun run{first};
  StripRun complete{first};
  std::map<int, int> uses_left;
  for (int i = first; i < std::min(length(steps), first + kLongestRun); ++i) {
    const auto* stage = std::get_if<Stage>(&steps[i].action);
    if (stage == nullptr || stage->in_place) break;
    const Buffer& output = buffers[stage->output.buffer];
    const Dim stride = widest_stride(*stage);
    const int writes_along = axis_of_strips(*stage, stage->output, stride, output.row_pitch);
    int along = i == first ? writes_along : -1;
    for (const Expression& load : stage->formula) {
      const auto source = run.between.find(load.location.buffer);
      if (source == run.between.end()) continue;
      const int found = load.operands.empty() ? axis_of_strips(*stage, load.location, source->second,
                                                               buffers[source->first].row_pitch)
                                              : -1;
      if (found < 0 || (along >= 0 && found != along)) return complete;
      along = found;
    }
    if (along < 0) break;
    run.axes.push_back(along);
    for (const int buffer : buffers_of(steps[i])) {
      if (uses_left.contains(buffer) && --uses_left[buffer] == 0) uses_left.erase(buffer);
    }
    if (i > first && uses_left.empty()) complete = run;
    if (writes_along != along || output.kind != Buffer::Kind::Workspace ||
        run.between.contains(stage->output.buffer))
      break;
    run.between[stage->output.buffer] = stride;
    uses_left[stage->output.buffer] = uses[stage->output.buffer] - 1;
  }
  return complete;
}

}  // namespace

std::vector<StripRun> choose_strips(const Steps& steps, std::vector<Buffer>& buffers,
                                    const std::vector<int>& uses, const Target& target) {
  constexpr int64_t kNarrowest = 12;  // Enough positions to make reading the weights worth while.
  std::vector<StripRun> runs;
  for (int first = 0; first < length(steps); ++first) {
    StripRun run = run_from(steps, first, buffers, uses);
    if (run.axes.empty()) continue;
    int64_t row_bytes = 0;
    for (const auto& [id, stride] : run.between)
      row_bytes += buffers[id].row_pitch.max() * bytes_of(buffers[id].type);
    const int64_t extent = std::get<Stage>(steps[first].action).space[run.axes[0]].max();
    const int64_t count = std::min(extent / kNarrowest, ceil_div(row_bytes, target.l2_bytes / 5).value());
    if (count < 2) continue;
    run.width = ceil_div(extent, count).value();
    for (const auto& [id, stride] : run.between) buffers[id].strips = count;
    first += length(run.axes) - 1;
    runs.push_back(std::move(run));
  }
  return runs;
}

void run_in_strips(LoopStep& chain, int first, const StripRun& run, std::vector<Buffer>& buffers) {
  const auto begin = chain.body.begin() + first;
  const auto end = begin + length(run.axes);
  const Dim extent = std::get<Stage>(begin->action).space[run.axes[0]];
  LoopStep loop{.counter = fmt::format("{}_strip_{}", chain.counter, first),
                .trips = ceil_div(extent, run.width),
                .tiles_rows = true};
  // Where it can, the last strip overlaps the one before, and so has the same width.
  const Dim start = counter_symbol(loop.counter, loop.trips) * run.width;
  const Dim shift = extent.is_constant() ? min(start, extent - run.width) : start;
  std::map<int, Dim> pitches;
  for (auto step = begin; step != end; ++step) {
    Stage& stage = std::get<Stage>(step->action);
    const int along = run.axes[step - begin];
    if (step + 1 != end) {
      Buffer& ring = buffers[stage.output.buffer];
      pitches[stage.output.buffer] = ring.row_pitch = stage.output.address.stride(along) * run.width;
      ring.size = stage.space[stage.rows->axis] * ring.row_pitch;
    }
    IndexMap map = identity_map(stage.space);
    map[along] = map[along] + shift;
    Shape space = stage.space;
    space[along] = extent.is_constant() ? run.width : min(extent - start, run.width);
    stage.change_space(space, stage.output_rank, map);
    for_each_location(*step, false, [&](Location& location) {
      if (!pitches.contains(location.buffer)) return;
      location.address = location.address.with_stride(stage.rows->axis, pitches[location.buffer]) -
                         location.address.stride(along) * shift;
    });
    loop.body.push_back(std::move(*step));
  }
  *begin = {std::move(loop)};
  chain.body.erase(begin + 1, end);
}

}  // namespace onnx2cpp::passes
