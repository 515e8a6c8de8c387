#pragma once

#include <cstdint>

namespace onnx2cpp {

/// What generated code returns. The runtime stub's `onnx2cpp_status` has the same numbers.
enum class Status : uint8_t {
  Ok = 0,
  BadDimension = 1,    ///< A dimension is outside its bounds, or off its step.
  BadIndex = 2,        ///< An index that came from data is out of range.
  BadWorkspace = 3,    ///< The workspace is null or misaligned.
  UnsupportedCpu = 4,  ///< The CPU lacks the target's instructions.
  BadShape = 5,        ///< The graph, or the branch that was taken, cannot take these extents.
  BadWeights = 6,      ///< The weights are null or misaligned, or belong to another model.
  BadState = 7,        ///< The state is null or misaligned, or was never reset.
};

/// Positions of the pointer-sized fields that the runtime stub's `onnx2cpp_context` starts with.
enum class ContextField : uint8_t { Workspace, State, Weights, ParallelFor, Profile, User, Seed };

/// The alignment of the workspace and of the weights, in bytes.
constexpr int64_t kAlignment = 64;

}  // namespace onnx2cpp
