// One row of a chain can be too large for the cache: a row of Winograd's blocks, or the scores of one head of
// attention. Where stages pass such a row on position by position, they take it a strip at a time.
#pragma once

#include <map>
#include <vector>

#include "compiler/ir/schedule.h"
#include "compiler/target/target.h"

namespace onnx2cpp::passes {

/// Consecutive steps that can run in strips.
struct StripRun {
  int first = 0;
  std::vector<int> axes;       ///< For each stage, the one that is cut.
  std::map<int, Dim> between;  ///< The buffers that only they touch, with their strides along it.
  int64_t width = 0;           ///< Of a strip.
};

/// Finds the runs that are worth cutting, and sets Buffer::strips. `uses` is as for a RowChain.
std::vector<StripRun> choose_strips(const ir::Steps& steps, std::vector<ir::Buffer>& buffers,
                                    const std::vector<int>& uses, const Target& target);

/// Puts a loop over the strips around the run, whose stages start at `first` in the chain, and shrinks its
/// rings.
void run_in_strips(ir::LoopStep& chain, int first, const StripRun& run, std::vector<ir::Buffer>& buffers);

}  // namespace onnx2cpp::passes
