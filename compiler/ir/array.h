#pragma once

#include <cstddef>
#include <cstring>
#include <memory>
#include <span>
#include <vector>

#include "compiler/base/dim.h"
#include "compiler/base/scalar.h"
#include "onnx2cpp/tensor.h"

namespace onnx2cpp::ir {

/// A dense, row-major tensor whose values are known. Copies share the elements, so write to an
/// Array only before anything else has seen it.
class Array {
 public:
  Array() : Array(Type::Float32, {0}) {}
  /// Filled with zeros.
  Array(Type type, std::vector<int64_t> shape);
  Array(Type type, std::vector<int64_t> shape, std::vector<std::byte> bytes);
  explicit Array(Scalar scalar);
  /// Both convert each value as Cast does.
  static Array from_ints(Type type, std::vector<int64_t> shape, std::span<const int64_t> values);
  static Array from_doubles(Type type, std::vector<int64_t> shape, std::span<const double> values);

  Type type() const { return type_; }
  const std::vector<int64_t>& shape() const { return shape_; }
  int64_t size() const { return static_cast<int64_t>(bytes_->size()) / bytes_of(type_); }
  std::span<std::byte> bytes() const { return *bytes_; }
  template <typename T>
  T* data() const {
    return reinterpret_cast<T*>(bytes_->data());
  }

  Scalar at(int64_t position) const;
  void set(int64_t position, Scalar value) const;
  std::vector<int64_t> to_ints() const;
  std::vector<double> to_doubles() const;
  Array reshaped(std::vector<int64_t> shape) const;
  /// Compares bit for bit.
  bool operator==(const Array& other) const;

 private:
  Type type_;
  std::vector<int64_t> shape_;
  std::shared_ptr<std::vector<std::byte>> bytes_;
};

/// The type of a graph's parameter or result that holds `type`: narrow types travel as their bits.
Type storage_type(ElementType type);
inline bool is_packed(ElementType type) { return bits_of(type) < 8; }
/// The shape of such a parameter or result: `shape`, or a vector of bytes for a packed type.
Shape storage_shape(ElementType type, const Shape& shape);
/// The tensor's bytes as an array of its storage type and shape.
Array to_array(Tensor tensor);

}  // namespace onnx2cpp::ir
