// Filters that read between the elements of an axis.
#pragma once

#include "compiler/import/ops/common.h"

namespace onnx2cpp::importer {

/// One of the elements that are blended.
struct Tap {
  Value position;  ///< A whole number in a float type, which may lie outside the axis.
  Value weight;
};

struct Filter {
  bool cubic = false;  ///< Otherwise linear.
  double cubic_coefficient = -0.75;
  double scale = 1;  ///< Below 1, it widens the filter against aliasing, and the weights do not sum to 1.
};

/// The elements around each of `coordinates`, which are floats.
std::vector<Tap> filter_taps(Value coordinates, const Filter& filter);

/// Whether each of `positions` is in [0, extent - 1].
inline Value is_inside(Value positions, const Dim& extent) {
  return (positions >= 0) & (positions <= extent_like(positions, extent - 1));
}

}  // namespace onnx2cpp::importer
