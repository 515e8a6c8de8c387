#include <algorithm>
#include <cmath>
#include <ranges>

#include "compiler/passes/accumulate_rows.h"
#include "compiler/passes/byte_rings.h"
#include "compiler/passes/chain_cost.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/row_chain.h"
#include "compiler/passes/strips.h"

namespace onnx2cpp::passes {
namespace {

using namespace ir;

constexpr int kLongestChain = 32;

void count_uses(const Steps& steps, std::vector<int>& uses) {
  for (const Step& step : steps) {
    for (const int buffer : buffers_of(step, false)) ++uses[buffer];
    if (const auto* loop = std::get_if<LoopStep>(&step.action)) count_uses(loop->body, uses);
    if (const auto* choice = std::get_if<IfStep>(&step.action)) {
      for (const Steps& branch : choice->branches) count_uses(branch, uses);
    }
  }
}

class Tiler {
 public:
  Tiler(Schedule& schedule, const Target& target, int forced_rows, int tasks)
      : buffers_(schedule.buffers),
        uses_(buffers_.size()),
        target_(target),
        forced_rows_(forced_rows),
        tasks_(tasks) {
    count_uses(schedule.steps, uses_);
  }

  void run(Steps& steps) {
    for (Step& step : steps) {
      if (auto* loop = std::get_if<LoopStep>(&step.action)) run(loop->body);
      if (auto* choice = std::get_if<IfStep>(&step.action)) {
        for (Steps& branch : choice->branches) run(branch);
      }
    }
    const std::vector<StripRun> runs = choose_strips(steps, buffers_, uses_, target_);
    const std::vector<Choice> choices = choose_chains(steps, runs);
    Steps tiled;
    for (int first = 0; first < length(steps); first = choices[first].end) {
      if (choices[first].rows == 0) {
        tiled.push_back(std::move(steps[first]));
        continue;
      }
      const Choice& choice = choices[first];
      std::optional<LoopStep> loop = loop_of(steps, first, choice, runs, tasks_);
      // Tasks cannot finish a concatenation that the chain reads. A copy gives the same results outside it.
      if (!loop && forced_rows_ == 0 && std::get<Stage>(steps[first].action).formula.size() == 1 &&
          std::ranges::count(runs, first, &StripRun::first) == 0) {
        loop = loop_of(steps, first + 1, choice, runs, tasks_);
        if (loop) tiled.push_back(steps[first]);
      }
      if (!loop) loop = loop_of(steps, first, choice, runs, 1);
      tiled.push_back({std::move(*loop)});
      ++loop_count_;
    }
    steps = std::move(tiled);
  }

 private:
  /// The best way to run the steps from some position on starts with a chain up to `end`.
  struct Choice {
    double cost = 0;
    int end = 0;
    int64_t rows = 0;       ///< Zero for one step that runs whole.
    int64_t last_rows = 0;  ///< That its last stage computes in a trip.
  };

  /// Nothing if the tasks cannot share the chain, or if from `first` on it would have other tiles.
  std::optional<LoopStep> loop_of(const Steps& steps, int first, const Choice& choice,
                                  const std::vector<StripRun>& runs, int tasks) {
    RowChain chain(buffers_, uses_);
    for (int i = first; i < choice.end; ++i) {
      if (!chain.append(std::get<Stage>(steps[i].action))) return std::nullopt;
    }
    const RowChain::Plan plan = chain.plan(choice.rows, forced_rows_ > 0);
    if (plan.paces.back().rows != choice.last_rows) return std::nullopt;
    const std::string counter = fmt::format("tile_{}", loop_count_);
    std::optional<LoopStep> loop =
        tasks > 1 ? chain.to_tasks(plan, tasks, counter, buffers_) : chain.to_loop(plan, counter, buffers_);
    for (const StripRun& run : runs | std::views::reverse) {
      if (loop && run.first >= first && run.first + length(run.axes) <= choice.end)
        run_in_strips(*loop, chain.position_in_loop(run.first - first, plan, tasks > 1), run, buffers_);
    }
    return loop;
  }

  std::vector<Choice> choose_chains(const Steps& steps, const std::vector<StripRun>& runs) const {
    // A chain takes all of a run of strips, or none of it.
    std::vector<bool> inside_run(steps.size() + 1);
    for (const StripRun& run : runs)
      std::fill_n(inside_run.begin() + run.first + 1, run.axes.size() - 1, true);
    std::vector<std::optional<Workload>> workloads(steps.size());
    std::vector<Choice> choices(steps.size() + 1);
    for (int first = length(steps) - 1; first >= 0; --first) {
      Choice& best = choices[first];
      best = {choices[first + 1].cost, first + 1};
      const auto* stage = std::get_if<Stage>(&steps[first].action);
      if (stage == nullptr) continue;
      const Workload& work = workloads[first].emplace(*stage, buffers_, target_);
      best.cost += cost({{&work}}, nullptr);
      if (inside_run[first] || (forced_rows_ == 0 && !misses_cache(work))) continue;

      RowChain chain(buffers_, uses_);
      std::vector<const Workload*> stages;
      for (int last = first; last < length(steps) && chain.size() < kLongestChain && workloads[last];
           ++last) {
        if (!chain.append(std::get<Stage>(steps[last].action))) break;
        stages.push_back(&*workloads[last]);
        if (inside_run[last + 1]) continue;
        for (const int64_t rows : forced_rows_ > 0 ? std::vector<int64_t>{forced_rows_}
                                                   : std::vector<int64_t>{1, 2, 4, 8, 32, 128}) {
          const RowChain::Plan plan = chain.plan(rows, forced_rows_ > 0);
          if (plan.live_rows.empty() || (forced_rows_ == 0 && plan.trips.max() < 2)) break;
          const double total = cost(stages, &plan) + choices[last + 1].cost;
          if (total < best.cost) best = {total, last + 1, rows, plan.paces.back().rows};
        }
      }
    }
    return choices;
  }

  /// Whether the stage's tensors are large enough for a chain to gain anything.
  bool misses_cache(const Workload& work) const {
    return std::ranges::any_of(work.traffic, [&](const auto& entry) {
      return entry.second > static_cast<double>(2 * target_.l1_bytes);
    });
  }

  /// Of one stage that runs whole if there is no plan.
  double cost(std::span<const Workload* const> stages, const RowChain::Plan* plan) const {
    if (forced_rows_ == 0)
      return plan != nullptr ? cost_in_chain(stages, *plan, buffers_, target_)
                             : cost_alone(*stages[0], target_);
    // A high power of the footprint makes the sum follow the peak, and still favours long chains.
    const double bytes = chain_footprint(stages, plan != nullptr ? *plan : RowChain::Plan(), buffers_, false);
    return std::pow(bytes, 4);
  }

  std::vector<Buffer>& buffers_;
  std::vector<int> uses_;
  const Target& target_;
  int forced_rows_;
  int tasks_;
  int loop_count_ = 0;
};

}  // namespace

void tile_rows(Schedule& schedule, const Target& target, int forced_rows, int tasks) {
  if (forced_rows > 0) accumulate_rows(schedule.steps, schedule.buffers);
  const bool keeps_bytes = forced_rows > 0 && target.is_microcontroller() && tasks == 1;
  const ByteOrigins origins = keeps_bytes ? narrow_buffers(schedule) : ByteOrigins();
  Tiler(schedule, target, forced_rows, tasks).run(schedule.steps);
  if (keeps_bytes) widen_rows(schedule, origins);
}

}  // namespace onnx2cpp::passes
