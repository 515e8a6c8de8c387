// The planner reasons about lifetimes. To share no mistake with it, this replays the steps instead, and keeps
// track of which buffers are still in memory.
#include "compiler/ir/memory_check.h"

#include <algorithm>
#include <map>

#include "compiler/base/status.h"

namespace onnx2cpp::ir {
namespace {

/// Past the last byte that holds an element.
int64_t end_of(const Buffer& buffer) {
  const Dim elements = buffer.ring_rows > 0 ? buffer.row_pitch * buffer.ring_rows : buffer.size;
  return buffer.offset + (buffer.copies - 1) * buffer.aligned_bytes() +
         elements.max() * bytes_of(buffer.type);
}

void check_place(const Buffer& buffer, int64_t bytes) {
  ensure(buffer.offset >= 0 && end_of(buffer) + buffer.slack_bytes <= bytes, "a buffer leaves its memory");
  ensure(buffer.offset % kAlignment == 0, "a buffer is misaligned");
}

void check_states(const Schedule& schedule) {
  std::vector<std::pair<int64_t, int64_t>> spans;
  for (const Buffer& buffer : schedule.buffers) {
    if (buffer.kind != Buffer::Kind::State) continue;
    check_place(buffer, schedule.state_bytes);
    spans.emplace_back(buffer.offset, end_of(buffer));
  }
  std::ranges::sort(spans);
  for (size_t i = 1; i < spans.size(); ++i)
    ensure(spans[i - 1].second <= spans[i].first, "two states overlap");
}

bool writes(const Step& step, int buffer) {
  if (const auto* stage = std::get_if<Stage>(&step.action)) return stage->output.buffer == buffer;
  const auto* call = std::get_if<CallStep>(&step.action);
  return call != nullptr && std::ranges::count(call->outputs, buffer, &Location::buffer) > 0;
}

/// Adds how many steps use each buffer.
void count_uses(const Steps& steps, std::map<int, int>& uses) {
  for (const Step& step : steps) {
    for (const int buffer : buffers_of(step, false)) ++uses[buffer];
    if (const auto* loop = std::get_if<LoopStep>(&step.action)) count_uses(loop->body, uses);
    if (const auto* choice = std::get_if<IfStep>(&step.action)) {
      for (const Steps& branch : choice->branches) count_uses(branch, uses);
    }
  }
}

class Replay {
 public:
  explicit Replay(const Schedule& schedule)
      : schedule_(schedule), is_lost_(schedule.buffers.size()), holds_data_(is_lost_) {
    count_uses(schedule.steps, uses_);
  }

  /// A second trip shows what the end of a loop's body does to its start. Loops inside that trip have had
  /// theirs.
  void run(const Steps& steps, bool repeats_loops) {
    for (const Step& step : steps) {
      use_buffers(step);
      if (const auto* choice = std::get_if<IfStep>(&step.action)) {
        for (const Steps& branch : choice->branches) run(branch, repeats_loops);
      }
      if (!std::holds_alternative<LoopStep>(step.action)) continue;
      run_trip(step, repeats_loops);
      if (repeats_loops) run_trip(step, false);
    }
  }

 private:
  void run_trip(const Step& step, bool repeats_loops) {
    const auto& loop = std::get<LoopStep>(step.action);
    const bool was_parallel = is_parallel_;
    is_parallel_ = is_parallel_ || loop.tasks.has_value();
    if (!is_parallel_) release_scratch(loop);  // Another task may be anywhere in its own trip.
    run(loop.body, repeats_loops);
    is_parallel_ = was_parallel;
    use_buffers(step);
  }

  /// What only the body uses starts afresh, unless it keeps rows for later tiles.
  void release_scratch(const LoopStep& loop) {
    std::map<int, int> uses;
    count_uses(loop.body, uses);
    for (const auto& [id, count] : uses) {
      if (count == uses_.at(id) && (!loop.tiles_rows || schedule_.buffers[id].lasts_one_trip))
        holds_data_[id] = false;
    }
  }

  void use_buffers(const Step& step) {
    std::vector<int> used = buffers_of(step, false);
    std::erase_if(used, [&](int id) {
      const Buffer& buffer = schedule_.buffers[id];
      return buffer.kind != Buffer::Kind::Workspace || end_of(buffer) == buffer.offset;
    });
    for (const int id : used) {
      // A write may fill only a part, so it does not make up for what was lost.
      if (!holds_data_[id] && writes(step, id)) is_lost_[id] = false;
      holds_data_[id] = true;
      occupy(id);
    }
    for (const int id : used) {
      if (is_lost_[id]) bug(fmt::format("the memory plan overwrites b{} while it is needed", id));
    }
  }

  void occupy(int id) {
    const Buffer& buffer = schedule_.buffers[id];
    check_place(buffer, schedule_.workspace_bytes);
    auto other = by_end_.upper_bound(buffer.offset);
    while (other != by_end_.end() && schedule_.buffers[other->second].offset < end_of(buffer)) {
      if (other->second != id) is_lost_[other->second] = true;
      other = by_end_.erase(other);
    }
    by_end_[end_of(buffer)] = id;
  }

  const Schedule& schedule_;
  std::map<int, int> uses_;
  std::map<int64_t, int> by_end_;  ///< The buffers that are whole in the workspace.
  std::vector<bool> is_lost_;      ///< Another has used its memory since it was written.
  std::vector<bool> holds_data_;
  bool is_parallel_ = false;
};

}  // namespace

void check_memory_plan(const Schedule& schedule) {
  if (schedule.state_bytes > 0) check_states(schedule);
  if (schedule.workspace_bytes > 0) Replay(schedule).run(schedule.steps, true);
}

}  // namespace onnx2cpp::ir
