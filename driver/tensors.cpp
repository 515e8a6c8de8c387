#include "driver/tensors.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bit>
#include <cmath>

#include "compiler/base/dim.h"

namespace onnx2cpp::driver {
namespace {

bool is_16_bit_float(ElementType type) {
  return type == ElementType::Float16 || type == ElementType::BFloat16;
}

double widen(ElementType type, uint16_t bits) {
  if (type == ElementType::Float16) return static_cast<double>(std::bit_cast<_Float16>(bits));
  return std::bit_cast<float>(uint32_t{bits} << 16);
}

uint16_t narrow(ElementType type, double value) {
  if (type == ElementType::Float16) return std::bit_cast<uint16_t>(static_cast<_Float16>(value));
  const auto bits = std::bit_cast<uint32_t>(static_cast<float>(value));
  const uint32_t half_to_even = std::isnan(value) ? 0 : 0x7fff + ((bits >> 16) & 1);
  return static_cast<uint16_t>((bits + half_to_even) >> 16);
}

}  // namespace

int64_t count_elements(const std::vector<int64_t>& shape) { return element_count(to_shape(shape)).value(); }

int64_t count_bytes(ElementType type, const std::vector<int64_t>& shape) {
  return ceil_div(Dim(count_elements(shape)) * bits_of(type), 8).value();
}

bool is_float(ElementType type) {
  return type == ElementType::Float32 || type == ElementType::Float64 || is_16_bit_float(type);
}

std::string type_and_shape(const Tensor& tensor) {
  return fmt::format("{}[{}]", name_of(tensor.type), fmt::join(tensor.shape, ", "));
}

Tensor to_tensor(ElementType type, const ir::Array& array) {
  return {type, array.shape(), {array.bytes().begin(), array.bytes().end()}};
}

std::vector<double> to_doubles(const Tensor& tensor) {
  const ir::Array array = ir::to_array(tensor);
  if (!is_16_bit_float(tensor.type)) return array.to_doubles();
  std::vector<double> values(array.size());
  for (size_t i = 0; i < values.size(); ++i) values[i] = widen(tensor.type, array.data<uint16_t>()[i]);
  return values;
}

Tensor from_doubles(ElementType type, const std::vector<int64_t>& shape, const std::vector<double>& values) {
  if (!is_16_bit_float(type))
    return to_tensor(type, ir::Array::from_doubles(ir::storage_type(type), shape, values));
  const ir::Array array(ir::storage_type(type), shape);
  for (size_t i = 0; i < values.size(); ++i) array.data<uint16_t>()[i] = narrow(type, values[i]);
  return to_tensor(type, array);
}

std::optional<Tensor> convert(const Tensor& tensor, ElementType type) {
  if (tensor.type == type) return tensor;
  if (tensor.type == ElementType::String || type == ElementType::String) return std::nullopt;
  const std::vector<double> values = to_doubles(tensor);
  if (is_float(type)) return from_doubles(type, tensor.shape, values);
  // Integers do not pass through doubles, which hold only 53 bits.
  Tensor result = is_float(tensor.type)
                      ? from_doubles(type, tensor.shape, values)
                      : to_tensor(type, ir::Array::from_ints(ir::storage_type(type), tensor.shape,
                                                             ir::to_array(tensor).to_ints()));
  if (to_doubles(result) != values) return std::nullopt;
  return result;
}

}  // namespace onnx2cpp::driver
