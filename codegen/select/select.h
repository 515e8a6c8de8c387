#pragma once

#include "codegen/ir/kernel.h"
#include "compiler/target/target.h"

namespace onnx2cpp::kernel {

/// Gives each operation its spellings from the target's table, and expands one that has no row into
/// simpler ones. Printers take only selected modules.
Module select_instructions(Module module, const Target& target);

}  // namespace onnx2cpp::kernel
