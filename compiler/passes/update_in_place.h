#pragma once

#include "compiler/ir/schedule.h"

namespace onnx2cpp::passes {

/// `steps` compute the next value of the buffer `state` in `twin`, which is laid out alike. If no step
/// reads an element of `state` after its next value is written, makes them write to `state` itself.
/// Returns whether it did.
bool update_in_place(ir::Steps& steps, int twin, int state);

}  // namespace onnx2cpp::passes
