// A row of Winograd's blocks can be too large for the cache. Its three stages then take it a strip at a time.
#pragma once

#include "compiler/ir/schedule.h"
#include "compiler/target/target.h"

namespace onnx2cpp::passes {

/// Sets Buffer::strips for the buffers between such stages.
void choose_strips(const ir::Steps& steps, std::vector<ir::Buffer>& buffers, const Target& target);

/// Puts a loop over the strips around such stages of a chain.
void run_in_strips(ir::LoopStep& chain, const std::vector<ir::Buffer>& buffers);

}  // namespace onnx2cpp::passes
