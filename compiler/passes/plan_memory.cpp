#include "compiler/passes/plan_memory.h"

#include <algorithm>
#include <utility>

#include "compiler/passes/passes.h"

namespace onnx2cpp::passes {
namespace {

using namespace ir;

/// The first and last moments at which a buffer holds something that is needed.
struct Lifetime {
  int first = std::numeric_limits<int>::max();
  int last = -1;

  void include(int moment) {
    first = std::min(first, moment);
    last = std::max(last, moment);
  }
  bool overlaps(const Lifetime& other) const { return first <= other.last && other.first <= last; }
};

class Lifetimes {
 public:
  explicit Lifetimes(const Schedule& schedule) : lifetimes_(schedule.buffers.size()) {
    visit(schedule.steps);
    // Inner loops come first. What crosses a loop's edge is needed on every trip.
    for (const auto& [step, span] : loops_) {
      for (const int buffer : buffers_of(*step)) {
        Lifetime& lifetime = lifetimes_[buffer];
        if ((std::get<LoopStep>(step->action).tiles_rows && !schedule.buffers[buffer].lasts_one_trip) ||
            lifetime.first < span.first || lifetime.last > span.last) {
          lifetime.include(span.first);
          lifetime.include(span.last);
        }
      }
    }
  }

  const Lifetime& operator[](int buffer) const { return lifetimes_[buffer]; }
  /// The moment of each stage, in order.
  const std::vector<int>& stages() const { return stages_; }

 private:
  void visit(const Steps& steps) {
    for (const Step& step : steps) {
      const int start = ++now_;
      if (std::holds_alternative<Stage>(step.action)) stages_.push_back(start);
      for (const int buffer : buffers_of(step, false)) lifetimes_[buffer].include(start);
      if (const auto* loop = std::get_if<LoopStep>(&step.action)) {
        visit(loop->body);
        loops_.emplace_back(&step, Lifetime{start, now_});
      } else if (const auto* choice = std::get_if<IfStep>(&step.action)) {
        for (const Steps& branch : choice->branches) visit(branch);
      }
    }
  }

  std::vector<Lifetime> lifetimes_;
  std::vector<std::pair<const Step*, Lifetime>> loops_;
  std::vector<int> stages_;
  int now_ = 0;
};

}  // namespace

std::vector<std::pair<int, int>> live_stages(const Schedule& schedule) {
  const Lifetimes lifetimes(schedule);
  const std::vector<int>& stages = lifetimes.stages();
  std::vector<std::pair<int, int>> lives;
  for (int i = 0; i < length(schedule.buffers); ++i) {
    lives.emplace_back(std::ranges::lower_bound(stages, lifetimes[i].first) - stages.begin(),
                       std::ranges::upper_bound(stages, lifetimes[i].last) - stages.begin());
  }
  return lives;
}

void plan_memory(Schedule& schedule) {
  const Lifetimes lifetimes(schedule);
  struct Block {
    int buffer;
    int64_t bytes;
    int64_t offset = 0;
  };
  std::vector<Block> waiting;
  for (int i = 0; i < length(schedule.buffers); ++i) {
    Buffer& buffer = schedule.buffers[i];
    if (lifetimes[i].last < 0) buffer.values = {};
    if (buffer.kind != Buffer::Kind::State &&
        (buffer.kind != Buffer::Kind::Workspace || lifetimes[i].last < 0))
      continue;
    const int64_t bytes = (Dim(buffer.aligned_bytes()) * buffer.copies).value();
    if (buffer.kind == Buffer::Kind::State) {
      buffer.offset = std::exchange(schedule.state_bytes, schedule.state_bytes + bytes);
    } else {
      waiting.push_back({i, bytes});
    }
  }
  std::ranges::stable_sort(waiting, {}, [&](const Block& block) {
    return std::pair(-block.bytes, lifetimes[block.buffer].first);
  });

  // The largest go first, each into the lowest gap among the blocks that are live with it.
  std::vector<Block> placed;
  for (Block block : waiting) {
    for (const Block& other : placed) {
      if (!lifetimes[block.buffer].overlaps(lifetimes[other.buffer])) continue;
      if (block.bytes <= other.offset - block.offset) break;
      block.offset = std::max(block.offset, other.offset + other.bytes);
    }
    placed.insert(std::ranges::upper_bound(placed, block.offset, {}, &Block::offset), block);
    schedule.buffers[block.buffer].offset = block.offset;
    schedule.workspace_bytes = std::max(schedule.workspace_bytes, (Dim(block.offset) + block.bytes).value());
  }
}

}  // namespace onnx2cpp::passes
