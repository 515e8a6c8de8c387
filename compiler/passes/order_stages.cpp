#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "compiler/passes/passes.h"

namespace onnx2cpp::passes {
namespace {

using namespace ir;

/// The workspace's live bytes, as stages run in some order.
class Footprint {
 public:
  Footprint(const Steps& steps, const std::vector<Buffer>& buffers)
      : buffers_(buffers), uses_left_(buffers.size()), is_live_(buffers.size()) {
    for (const Step& step : steps) {
      for (const int buffer : buffers_of(step)) ++uses_left_[buffer];
    }
  }

  /// What a step that touches these buffers would add for good.
  int64_t growth(const std::vector<int>& touched) const {
    int64_t bytes = 0;
    for (const int id : touched) bytes += size(id) * ((is_live_[id] ? 0 : 1) - (uses_left_[id] == 1 ? 1 : 0));
    return bytes;
  }

  void run(const std::vector<int>& touched) {
    int64_t during = bytes_;
    for (const int id : touched) during += is_live_[id] ? 0 : size(id);
    peak_ = std::max(peak_, during);
    bytes_ += growth(touched);
    for (const int id : touched) is_live_[id] = --uses_left_[id] > 0;
  }

  int64_t peak() const { return peak_; }

 private:
  int64_t size(int id) const {
    return buffers_[id].kind == Buffer::Kind::Workspace ? buffers_[id].aligned_bytes() : 0;
  }

  const std::vector<Buffer>& buffers_;
  std::vector<int> uses_left_;
  std::vector<bool> is_live_;
  int64_t bytes_ = 0;
  int64_t peak_ = 0;
};

/// For each step, the later ones that must wait for it. Anything but a stage keeps its place.
std::vector<std::vector<int>> followers_of(const Steps& steps) {
  std::vector<std::vector<int>> followers(steps.size());
  std::map<int, int> writers;
  std::map<int, std::vector<int>> readers;
  int barrier = -1;
  for (int i = 0; i < length(steps); ++i) {
    const auto* stage = std::get_if<Stage>(&steps[i].action);
    if (barrier >= 0) followers[barrier].push_back(i);
    if (stage == nullptr) {
      for (int earlier = barrier + 1; earlier < i; ++earlier) followers[earlier].push_back(i);
      barrier = i;
      continue;
    }
    for (const int id : buffers_of(steps[i])) {
      if (writers.contains(id)) followers[writers[id]].push_back(i);
      if (id != stage->output.buffer) readers[id].push_back(i);
    }
    for (const int reader : std::exchange(readers[stage->output.buffer], {})) followers[reader].push_back(i);
    writers[stage->output.buffer] = i;
  }
  return followers;
}

}  // namespace

void order_stages(Schedule& schedule) {
  constexpr int kMostCandidates = 64;  // Which keeps the time linear.
  Steps& steps = schedule.steps;
  std::vector<std::vector<int>> touched;
  Footprint given(steps, schedule.buffers);
  for (const Step& step : steps) given.run(touched.emplace_back(buffers_of(step)));

  const std::vector<std::vector<int>> followers = followers_of(steps);
  std::vector<int> waits(steps.size());
  for (const std::vector<int>& each : followers) {
    for (const int follower : each) ++waits[follower];
  }
  std::set<int> ready;
  for (int i = 0; i < length(steps); ++i) {
    if (waits[i] == 0) ready.insert(i);
  }
  Footprint greedy(steps, schedule.buffers);
  std::vector<int> order;
  while (!ready.empty()) {
    const auto best = std::ranges::min_element(ready.begin(),
                                               std::ranges::next(ready.begin(), kMostCandidates, ready.end()),
                                               {}, [&](int i) { return greedy.growth(touched[i]); });
    const int next = order.emplace_back(*best);
    ready.erase(best);
    greedy.run(touched[next]);
    for (const int follower : followers[next]) {
      if (--waits[follower] == 0) ready.insert(follower);
    }
  }
  if (greedy.peak() >= given.peak()) return;
  Steps ordered;
  for (const int i : order) ordered.push_back(std::move(steps[i]));
  steps = std::move(ordered);
}

}  // namespace onnx2cpp::passes
