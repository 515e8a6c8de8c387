#include "driver/tensors.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "compiler/base/dim.h"
#include "compiler/import/element_types.h"

namespace onnx2cpp::driver {

int64_t count_elements(const std::vector<int64_t>& shape) { return element_count(to_shape(shape)).value(); }

int64_t count_bytes(ElementType type, const std::vector<int64_t>& shape) {
  return ceil_div(Dim(count_elements(shape)) * bits_of(type), 8).value();
}

bool is_float(ElementType type) { return is_float(importer::compute_type(type)); }

std::string type_and_shape(const Tensor& tensor) {
  return fmt::format("{}[{}]", name_of(tensor.type), fmt::join(tensor.shape, ", "));
}

ir::Array values_of(const Tensor& tensor) { return importer::computed_array(tensor); }

std::vector<double> to_doubles(const Tensor& tensor) { return values_of(tensor).to_doubles(); }

Tensor from_doubles(ElementType type, const std::vector<int64_t>& shape, const std::vector<double>& values) {
  return importer::stored_tensor(ir::Array::from_doubles(importer::compute_type(type), shape, values), type);
}

std::optional<Tensor> convert(const Tensor& tensor, ElementType type) {
  if (tensor.type == type) return tensor;
  if (tensor.type == ElementType::String || type == ElementType::String) return std::nullopt;
  const std::vector<double> values = to_doubles(tensor);
  if (is_float(type)) return from_doubles(type, tensor.shape, values);
  // Integers do not pass through doubles, which hold only 53 bits.
  Tensor result =
      is_float(tensor.type)
          ? from_doubles(type, tensor.shape, values)
          : importer::stored_tensor(
                ir::Array::from_ints(importer::compute_type(type), tensor.shape, values_of(tensor).to_ints()),
                type);
  if (to_doubles(result) != values) return std::nullopt;
  return result;
}

}  // namespace onnx2cpp::driver
