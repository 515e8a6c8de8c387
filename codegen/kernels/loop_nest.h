#pragma once

#include <map>

#include "codegen/kernels/formula_emitter.h"

namespace onnx2cpp::kernel {

/// Emits a whole stage as `tiling` says, for the output positions in `box`.
void emit_loop_nest(Builder& builder, const StageFacts& facts, const Tiling& tiling,
                    std::map<int, Memory> memory, std::vector<Span> box);

}  // namespace onnx2cpp::kernel
