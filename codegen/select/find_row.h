#pragma once

#include "codegen/select/table.h"

namespace onnx2cpp::kernel {

inline bool is_access(Op op) { return op >= Op::Load && op <= Op::Prefetch; }

/// The spelling of an instruction whose operands are in `function`. Null if it must be expanded.
const Spelling* find_row(const Function& function, const Instruction& instruction, const Table& table);

}  // namespace onnx2cpp::kernel
