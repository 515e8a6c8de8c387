// The geometry that convolutions and pools share.
#pragma once

#include "compiler/import/ops/common.h"

namespace onnx2cpp::importer {

/// How a kernel slides along one spatial axis.
struct WindowAxis {
  Dim input;
  Dim kernel;
  int64_t stride = 1;
  int64_t dilation = 1;
  Dim before;  ///< Padding.
  Dim after;
  Dim output;

  /// The distance from the kernel's first tap to just past its last.
  Dim span() const { return (kernel - 1) * dilation + 1; }
  /// The input's coordinate, in a space that has the output's and the kernel's on these axes.
  Affine coordinate(int output_axis, int kernel_axis) const {
    return ir::axis(output_axis) * stride + ir::axis(kernel_axis) * dilation - before;
  }
};

using Window = std::vector<WindowAxis>;

/// Reads strides, dilations and pads, and leaves the outputs' extents unset.
Window read_window(const Call& call, const Shape& input, const Shape& kernel);
/// The same with auto_pad and ceil_mode applied, and the outputs' extents set.
Window sliding_window(const Call& call, const Shape& input, const Shape& kernel);
std::string_view auto_pad(const Call& call);

Shape output_extents(const Window& window);
Shape kernel_extents(const Window& window);
/// Every spatial coordinate, where the output's and the kernel's axes start at these positions.
IndexMap window_map(const Window& window, int first_output_axis, int first_kernel_axis);

}  // namespace onnx2cpp::importer
