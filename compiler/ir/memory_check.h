#pragma once

#include "compiler/ir/schedule.h"

namespace onnx2cpp::ir {

/// Throws InternalError if a buffer leaves its memory, or is overwritten while it is needed. It passes a
/// schedule whose memory is not yet planned.
void check_memory_plan(const Schedule& schedule);

}  // namespace onnx2cpp::ir
