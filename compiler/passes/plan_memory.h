#pragma once

#include <utility>
#include <vector>

#include "compiler/ir/schedule.h"

namespace onnx2cpp::passes {

/// For each buffer, the first stage during which `plan_memory` keeps it, and the one after the last. Stages
/// count in the order of `for_each_stage`.
std::vector<std::pair<int, int>> live_stages(const ir::Schedule& schedule);

}  // namespace onnx2cpp::passes
