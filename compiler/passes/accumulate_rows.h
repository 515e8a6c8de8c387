#pragma once

#include "compiler/ir/schedule.h"

namespace onnx2cpp::passes {

/// Splits each sum over all the rows of a large tensor, such as a global pool, into a stage that adds row
/// after row to running totals, and one for its epilogue. The first can end a chain, so the tensor is never
/// whole.
void accumulate_rows(ir::Steps& steps, std::vector<ir::Buffer>& buffers);

/// Whether the stage is the first of those. Its rows run along its serial axis.
inline bool accumulates_rows(const ir::Stage& stage) {
  // No address uses an axis of extent 1, so a Prefix along one would pass too.
  return stage.serial_axis >= 0 && stage.space[stage.serial_axis].max() > 1 &&
         !stage.output.address.uses(stage.serial_axis);
}

}  // namespace onnx2cpp::passes
