// Arithmetic on tensors of any element type.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/ir/array.h"
#include "onnx2cpp/tensor.h"

namespace onnx2cpp::driver {

int64_t count_elements(const std::vector<int64_t>& shape);
int64_t count_bytes(ElementType type, const std::vector<int64_t>& shape);
bool is_float(ElementType type);
/// Such as "float32[1, 3]".
std::string type_and_shape(const Tensor& tensor);

/// The values in the machine type that the model computes them in.
ir::Array values_of(const Tensor& tensor);
std::vector<double> to_doubles(const Tensor& tensor);
Tensor from_doubles(ElementType type, const std::vector<int64_t>& shape, const std::vector<double>& values);
/// A float type rounds. Any other gives nothing unless it holds every value exactly.
std::optional<Tensor> convert(const Tensor& tensor, ElementType type);

}  // namespace onnx2cpp::driver
