#include "compiler/ir/array.h"

#include <algorithm>

#include "compiler/base/dim.h"

namespace onnx2cpp::ir {
namespace {

size_t byte_count(Type type, const std::vector<int64_t>& shape) {
  return static_cast<size_t>((element_count(to_shape(shape)) * bytes_of(type)).value());
}

}  // namespace

Array::Array(Type type, std::vector<int64_t> shape)
    : type_(type),
      shape_(std::move(shape)),
      bytes_(std::make_shared<std::vector<std::byte>>(byte_count(type_, shape_))) {}

Array::Array(Type type, std::vector<int64_t> shape, std::vector<std::byte> bytes)
    : type_(type),
      shape_(std::move(shape)),
      bytes_(std::make_shared<std::vector<std::byte>>(std::move(bytes))) {
  ensure(bytes_->size() == byte_count(type_, shape_), "an array's bytes do not match its shape");
}

Array::Array(Scalar scalar) : Array(scalar.type, {}) { set(0, scalar); }

Array Array::from_ints(Type type, std::vector<int64_t> shape, std::span<const int64_t> values) {
  Array array(type, std::move(shape));
  ensure(array.size() == std::ssize(values), "an array's values do not match its shape");
  for (int64_t i = 0; i < array.size(); ++i) array.set(i, Scalar::from_int(type, values[i]));
  return array;
}

Array Array::from_doubles(Type type, std::vector<int64_t> shape, std::span<const double> values) {
  Array array(type, std::move(shape));
  ensure(array.size() == std::ssize(values), "an array's values do not match its shape");
  for (int64_t i = 0; i < array.size(); ++i) array.set(i, Scalar::from_double(type, values[i]));
  return array;
}

Scalar Array::at(int64_t position) const {
  Scalar value{type_, 0};
  std::memcpy(&value.bits, bytes_->data() + position * bytes_of(type_), bytes_of(type_));
  return value;
}

void Array::set(int64_t position, Scalar value) const {
  std::memcpy(bytes_->data() + position * bytes_of(type_), &value.bits, bytes_of(type_));
}

std::vector<int64_t> Array::to_ints() const {
  std::vector<int64_t> values(size());
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = at(i).as_int();
  return values;
}

std::vector<double> Array::to_doubles() const {
  std::vector<double> values(size());
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = at(i).as_double();
  return values;
}

Array Array::reshaped(std::vector<int64_t> shape) const {
  ensure(bytes_->size() == byte_count(type_, shape), "reshaping changes an array's size");
  Array array = *this;
  array.shape_ = std::move(shape);
  return array;
}

bool Array::operator==(const Array& other) const {
  return type_ == other.type_ && shape_ == other.shape_ &&
         (bytes_ == other.bytes_ || *bytes_ == *other.bytes_);
}

Array to_array(Tensor tensor) {
  return {storage_type(tensor.type), static_extents(storage_shape(tensor.type, to_shape(tensor.shape))),
          std::move(tensor.bytes)};
}

}  // namespace onnx2cpp::ir
