#pragma once

#include <optional>
#include <span>

#include "codegen/ir/builder.h"
#include "codegen/kernels/program.h"
#include "codegen/kernels/weights.h"

namespace onnx2cpp::kernel {

/// What the caller's context must hold.
struct ContextNeeds {
  bool workspace = false;
  bool state = false;
  std::optional<WeightsHeader> weights;
};

/// NAME_invoke. It checks what the caller gave, and calls the first of `drivers` whose target the CPU
/// supports with the context, the workspace, the inputs, the outputs, `dims` and the symbols of the caller's
/// dimensions.
Function generate_entry(const ir::Signature& signature, std::span<const Function> drivers,
                        const ContextNeeds& needs, const std::string& model_name);

void return_status(Builder& builder, Status status);
void fail_if(Value condition, Status status);
Value is_null(Value pointer);
/// Fails unless least <= number <= most.
void require_within(Value number, int64_t least, int64_t most, Status status);
Value context_field(Value context, ContextField field, ValueType type);

}  // namespace onnx2cpp::kernel
