// The GPU schedule: how a stage's results are spread over work-items and their groups.
#pragma once

#include <map>
#include <optional>

#include "codegen/kernels/formula_emitter.h"

namespace onnx2cpp::kernel {

struct Launch {
  Dim items;
  int group_size = 0;  ///< Zero if the work-items do not cooperate.
};

/// Emits the stage in the best of the three ways below.
Launch emit_for_gpu(Builder& builder, const StageFacts& facts, const std::map<int, Memory>& memory);

/// A matrix product or a dense convolution, whose operands pass through the group's memory in tiles. For any
/// other stage it emits nothing.
std::optional<Launch> emit_group_product(Builder& builder, const StageFacts& facts, FormulaEmitter& formula);

/// A reduction in which several work-items share each result's window, where that gains. Or nothing.
std::optional<Launch> emit_group_reduction(Builder& builder, const StageFacts& facts,
                                           FormulaEmitter& formula);

Value work_item(Builder& builder, WorkItemNumber which);
Value group_memory(Builder& builder, std::string name, Type type, int64_t elements);
Dim count_of(const Shape& space, std::span<const int> axes);
/// Gives the value a symbol. What is computed from that counts only where the value is below `limit`.
Dim as_dim(Value number, const Dim& limit);
/// Sets the coordinates on `axes`, of which the last runs fastest, to those of position `number`.
void locate(Value number, const Shape& space, std::span<const int> axes, std::vector<Dim>& position);
/// Whether `valid` holds, if it is given, and the guard does too.
Value and_guard(Builder& builder, Value valid, const ir::Guard& guard, std::span<const Dim> position);

}  // namespace onnx2cpp::kernel
