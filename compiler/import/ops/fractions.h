// Fractions of run-time extents. Exporters compute them in floats, as in floor(height * 0.5), and the
// result has to be an extent again for shapes to depend on it.
#pragma once

#include "compiler/import/ops/common.h"

namespace onnx2cpp::importer {

/// floor(extent * factor), with the product rounded to the float type `type`, if a Dim can express that.
std::optional<Dim> floor_of_product(const Dim& extent, double factor, Type type = Type::Float32);

/// Floor, Ceil or a truncating Cast of `x`, as extents in the type of `x`, if `x` is a product or a
/// quotient of extents that allows it. Otherwise null.
Value rounded_extents(Op rounding, Value x);

}  // namespace onnx2cpp::importer
