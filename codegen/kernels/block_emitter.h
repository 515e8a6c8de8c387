#pragma once

#include "codegen/kernels/formula_emitter.h"

namespace onnx2cpp::kernel {

/// Emits one block of a stage that has factors or crops, for one vector of its lane axis: the loads, a
/// LinearMap along each axis in turn, the epilogue and the stores.
void emit_block(Builder& builder, const StageFacts& facts, const Tiling& tiling, FormulaEmitter& formula,
                const std::vector<Span>& box);

}  // namespace onnx2cpp::kernel
