// Sorting and filtering, built from scatters, gathers and loops. Positions have `position_type`.
#pragma once

#include "compiler/import/ops/common.h"

namespace onnx2cpp::importer {

/// Int32 or Int64 numbers that are ordered as `x` is. NaN is the greatest, and the two zeros are equal.
/// `~keys` has the opposite order.
Value sort_keys(Value x);
/// The positions of the `count` least keys along the last axis, least first. Equal keys keep their order.
Value least_positions(Value keys, const Dim& count);
/// The positions at which the Bool vector `mask` is true. Their number is a new extent.
Value true_positions(Value mask);

}  // namespace onnx2cpp::importer
