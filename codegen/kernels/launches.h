// The host's side of a GPU module: calls of the functions in runtime_stub/onnx2cpp_session.h.
#pragma once

#include "codegen/ir/builder.h"
#include "compiler/ir/schedule.h"

namespace onnx2cpp::kernel {

/// Whether an extent, a branch or a loop depends on what the device computes.
bool waits_for_device(const ir::Steps& steps);

void launch(Module& module, Value context, const std::string& kernel, const Dim& items, Values arguments);

/// Launches a kernel that sets `status` to `failure`, unless `flag` is true or there is an earlier failure.
/// Indices are clamped, so later kernels are safe to run.
void launch_check(Module& module, Value context, Value flag, Value status, Status failure);

/// Waits for the device, and gives the number that `address` points to there.
Value read_device(Value context, Value address);

void wait_for_device(Value context);

/// A pointer to the Int64s that the host keeps for the state.
Value host_state_extents(Value context);

}  // namespace onnx2cpp::kernel
