#pragma once

#include "codegen/ir/kernel.h"
#include "compiler/target/target.h"

namespace onnx2cpp::kernel {

/// Gives each operation its spellings from the target's table, and expands one that has no row into
/// simpler ones. Printers take only selected modules. A function that names a target uses that one, which is
/// generic or has the architecture of `target`.
Module select_instructions(Module module, const Target& target);

/// Whether some CPUs of the target's architecture lack one of its features.
bool has_optional_features(const Target& target);

}  // namespace onnx2cpp::kernel
