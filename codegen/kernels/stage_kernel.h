#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "codegen/ir/kernel.h"
#include "codegen/kernels/stage_facts.h"

namespace onnx2cpp::kernel {

/// A pointer to element `base` of a buffer, or of `packed`, which replaces a constant one.
struct PointerArgument {
  int buffer = 0;
  Dim base;
  std::optional<ir::Array> packed;
};

/// The function for a stage, and what to call it with. The function holds no address, so stages that
/// differ only in their tensors get equal ones.
struct StageKernel {
  Function function;
  std::vector<std::variant<PointerArgument, Dim>> arguments;
  int tasks = 1;                 ///< If more, it must be called for each value of the symbol ir::kTask.
  std::optional<Dim> row_count;  ///< If given, it may be called only where this is positive.
  Dim work_items;                ///< On a GPU.
};

StageKernel generate_kernel(const StageFacts& facts, std::string name, int most_tasks);

}  // namespace onnx2cpp::kernel
