#include "compiler/passes/strips.h"

#include <algorithm>

#include "compiler/passes/row_chain.h"

namespace onnx2cpp::passes {
namespace {

using namespace ir;

constexpr int kStages = 3;

const Stage* stage_at(const Steps& steps, int i) {
  return i < length(steps) ? std::get_if<Stage>(&steps[i].action) : nullptr;
}

/// If the steps from `first` are a Transform, its product and a Transform of that: the axis within a row
/// along which each takes only its own position from the one before. Otherwise -1.
int strip_axis(const Steps& steps, int first) {
  const std::array stages{stage_at(steps, first), stage_at(steps, first + 1), stage_at(steps, first + 2)};
  if (std::ranges::count(stages, nullptr) > 0 || stages[0]->factors.empty() || stages[2]->factors.empty())
    return -1;
  const int rows = row_axis_of(*stages[0]);
  int along = rows + 1;
  while (along < stages[0]->output_rank && stages[0]->space[along] == 1) ++along;
  if (rows < 0 || along >= stages[0]->output_rank - length(stages[0]->factors) - 1) return -1;
  for (const int i : {1, 2}) {
    const Location& made = stages[i - 1]->output;
    const auto load = std::ranges::find(stages[i]->formula, made.buffer,
                                        [](const Expression& value) { return value.location.buffer; });
    if (load == stages[i]->formula.end() || load->location.row != made.row ||
        stages[i]->space[along] != stages[0]->space[along] ||
        load->location.address.stride(along) != made.address.stride(along) ||
        load->location.address.offset() != 0)
      return -1;
  }
  return stages[1]->guards.empty() ? along : -1;
}

}  // namespace

void choose_strips(const Steps& steps, std::vector<Buffer>& buffers, const Target& target) {
  constexpr int64_t kFewestBlocks = 12;  // Enough to make reading the weights worth while.
  for (int first = 0; first < length(steps); ++first) {
    const int along = strip_axis(steps, first);
    if (along < 0) continue;
    Buffer& data = buffers[stage_at(steps, first)->output.buffer];
    Buffer& sums = buffers[stage_at(steps, first + 1)->output.buffer];
    const int64_t row_bytes = (data.row_pitch + sums.row_pitch).max() * bytes_of(data.type);
    data.strips = sums.strips =
        std::clamp<int64_t>(stage_at(steps, first)->space[along].max() / kFewestBlocks, 1,
                            ceil_div(row_bytes, target.l2_bytes / 5).value());
  }
}

void run_in_strips(LoopStep& chain, const std::vector<Buffer>& buffers) {
  Steps& steps = chain.body;
  for (int first = 0; first < length(steps); ++first) {
    const int along = strip_axis(steps, first);
    if (along < 0) continue;
    const std::array between{stage_at(steps, first)->output.buffer,
                             stage_at(steps, first + 1)->output.buffer};
    const int64_t count = buffers[between[0]].strips;
    if (count == 1) continue;

    const Dim blocks = stage_at(steps, first)->space[along];
    const int64_t width = ceil_div(blocks.max(), count).value();
    LoopStep loop{.counter = fmt::format("{}_strip_{}", chain.counter, first),
                  .trips = ceil_div(blocks, width),
                  .tiles_rows = true};
    // Where it can, the last strip overlaps the one before, and so has the same width.
    const Dim start = counter_symbol(loop.counter, loop.trips) * width;
    const bool overlaps = blocks.is_constant();
    for (Step& step : std::span(steps).subspan(first, kStages)) {
      Stage& stage = std::get<Stage>(step.action);
      const Dim shift = overlaps ? min(start, blocks - width) : start;
      IndexMap map = identity_map(stage.space);
      map[along] = map[along] + shift;
      Shape space = stage.space;
      space[along] = overlaps ? width : min(blocks - start, width);
      stage.change_space(space, stage.output_rank, map);
      for_each_location(step, false, [&](Location& location) {
        if (std::ranges::count(between, location.buffer) > 0)
          location.address = location.address - location.address.stride(along) * shift;
      });
      loop.body.push_back(std::move(step));
    }
    steps.erase(steps.begin() + first + 1, steps.begin() + first + kStages);
    steps[first] = {std::move(loop)};
  }
}

}  // namespace onnx2cpp::passes
