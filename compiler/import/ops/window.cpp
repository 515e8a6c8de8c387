#include "compiler/import/ops/window.h"

namespace onnx2cpp::importer {
namespace {

/// A list of `count` numbers that are at least `least`, which is also their default.
std::vector<int64_t> list_attribute(const Call& call, std::string_view name, size_t count, int64_t least) {
  std::vector<int64_t> values = call.integers(name);
  if (values.empty()) values.assign(count, least);
  require_count(values.size(), count, name);
  for (const int64_t value : values) {
    if (value < least) fail("its attribute {} holds {}, but the least allowed is {}", name, value, least);
  }
  return values;
}

}  // namespace

std::string_view auto_pad(const Call& call) {
  return call.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

Window read_window(const Call& call, const Shape& input, const Shape& kernel) {
  const size_t rank = input.size();
  require_count(kernel.size(), rank, "the kernel's shape");
  const std::vector<int64_t> strides = list_attribute(call, "strides", rank, 1);
  const std::vector<int64_t> dilations = list_attribute(call, "dilations", rank, 1);
  const std::vector<int64_t> pads =
      auto_pad(call) == "NOTSET" ? list_attribute(call, "pads", 2 * rank, 0) : std::vector<int64_t>(2 * rank);
  Window window;
  for (size_t i = 0; i < rank; ++i) {
    call.builder->require_at_most(1, kernel[i], "an extent of the kernel");
    window.push_back({input[i], kernel[i], strides[i], dilations[i], pads[i], pads[rank + i]});
  }
  return window;
}

Window sliding_window(const Call& call, const Shape& input, const Shape& kernel) {
  Window window = read_window(call, input, kernel);
  const std::string_view padding = auto_pad(call);
  for (WindowAxis& axis : window) {
    if (padding.starts_with("SAME")) {
      axis.output = ceil_div(axis.input, axis.stride);
      const Dim total = max((axis.output - 1) * axis.stride + axis.span() - axis.input, 0);
      axis.before = padding == "SAME_UPPER" ? floor_div(total, 2) : ceil_div(total, 2);
      axis.after = total - axis.before;
      continue;
    }
    const Dim room = axis.input + axis.before + axis.after - axis.span();
    axis.output = floor_div(room, axis.stride) + 1;
    if (call.flag("ceil_mode")) {
      // The extra window counts only if it starts before the padding at the end.
      axis.output = ceil_div(room, axis.stride) + 1;
      if (!always_at_most(axis.after + axis.stride, axis.span())) {
        axis.output = min(axis.output, ceil_div(axis.input + axis.before, axis.stride));
      }
    }
    if (axis.output.max() < 1) {
      fail<ShapeError>("a window of {} does not fit into an axis of {} and its padding", axis.span(),
                       axis.input);
    }
    call.builder->require_at_most(1, axis.output, "an extent of the output");
  }
  return window;
}

Shape output_extents(const Window& window) {
  Shape shape;
  for (const WindowAxis& axis : window) shape.push_back(axis.output);
  return shape;
}

Shape kernel_extents(const Window& window) {
  Shape shape;
  for (const WindowAxis& axis : window) shape.push_back(axis.kernel);
  return shape;
}

IndexMap window_map(const Window& window, int first_output_axis, int first_kernel_axis) {
  IndexMap map;
  for (int i = 0; i < length(window); ++i)
    map.push_back(window[i].coordinate(first_output_axis + i, first_kernel_axis + i));
  return map;
}

}  // namespace onnx2cpp::importer
