#pragma once

#include "codegen/kernels/program.h"
#include "onnx2cpp/report.h"

namespace onnx2cpp::driver {

/// The buffers and loops of one target's schedule. `report` gives the names of the ports.
PlanInfo describe_plan(const kernel::Variant& variant, const Report& report);

}  // namespace onnx2cpp::driver
