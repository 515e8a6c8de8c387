#include <algorithm>

#include "compiler/passes/passes.h"
#include "compiler/passes/row_chain.h"

namespace onnx2cpp::passes {
namespace {

using namespace ir;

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
  Tiler(Schedule& schedule, const Target& target, int forced_rows)
      : buffers_(schedule.buffers), uses_(buffers_.size()), target_(target), forced_rows_(forced_rows) {
    count_uses(schedule.steps, uses_);
  }

  void run(Steps& steps) {
    Steps tiled;
    for (int first = 0; first < length(steps);) {
      if (auto* loop = std::get_if<LoopStep>(&steps[first].action)) run(loop->body);
      if (auto* choice = std::get_if<IfStep>(&steps[first].action)) {
        for (Steps& branch : choice->branches) run(branch);
      }
      const RowChain chain = chain_from(steps, first, forced_rows_ > 0 ? length(steps) : 0);
      if (chain.size() < 2) {
        tiled.push_back(std::move(steps[first++]));
        continue;
      }
      tiled.push_back(
          {chain.to_loop(chain.plan(forced_rows_), fmt::format("tile_{}", loop_count_++), buffers_)});
      first += chain.size();
    }
    steps = std::move(tiled);
  }

 private:
  RowChain chain_from(const Steps& steps, int first, int end) const {
    RowChain chain(buffers_, uses_);
    for (int i = first; i < end; ++i) {
      const auto* stage = std::get_if<Stage>(&steps[i].action);
      if (stage == nullptr || !chain.append(*stage)) break;
    }
    return chain;
  }

  std::vector<Buffer>& buffers_;
  std::vector<int> uses_;
  const Target& target_;
  int forced_rows_;
  int loop_count_ = 0;
};

}  // namespace

void tile_rows(Schedule& schedule, const Target& target, int forced_rows) {
  Tiler(schedule, target, forced_rows).run(schedule.steps);
}

}  // namespace onnx2cpp::passes
