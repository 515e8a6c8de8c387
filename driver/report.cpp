#include "onnx2cpp/report.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "driver/tensors.h"

namespace onnx2cpp {

int64_t TensorInfo::max_elements() const { return driver::count_elements(max_shape); }

int64_t TensorInfo::max_bytes() const { return driver::count_bytes(type, max_shape); }

int64_t Report::multiply_adds() const {
  int64_t total = 0;
  for (const LayerInfo& layer : layers)
    total += layer.target == layers.front().target ? layer.multiply_adds : 0;
  return total;
}

std::string Report::type_and_shape(const TensorInfo& tensor) const {
  std::vector<std::string> extents;
  for (size_t axis = 0; axis < tensor.dims.size(); ++axis) {
    const std::optional<size_t> dim = tensor.dims[axis];
    extents.push_back(dim ? dims[*dim].identifier : std::to_string(tensor.max_shape[axis]));
  }
  return fmt::format("{}[{}]", name_of(tensor.type), fmt::join(extents, ", "));
}

std::string to_string(const Extent& extent) {
  if (extent.min == extent.max) return std::to_string(extent.min);
  if (extent.step == 1) return fmt::format("{}..{}", extent.min, extent.max);
  return fmt::format("{}..{}:{}", extent.min, extent.max, extent.step);
}

std::string type_and_shape(ElementType type, const std::vector<Extent>& shape) {
  std::vector<std::string> extents;
  for (const Extent& extent : shape) extents.push_back(to_string(extent));
  return fmt::format("{}[{}]", name_of(type), fmt::join(extents, ", "));
}

}  // namespace onnx2cpp
