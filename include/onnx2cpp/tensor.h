#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace onnx2cpp {

/// The element type of a model's input or output, numbered as ONNX numbers it.
enum class ElementType : uint8_t {
  Float32 = 1,
  UInt8 = 2,
  Int8 = 3,
  UInt16 = 4,
  Int16 = 5,
  Int32 = 6,
  Int64 = 7,
  String = 8,  ///< UTF-8 bytes, padded with NULs along one more, last, extent.
  Bool = 9,
  Float16 = 10,
  Float64 = 11,
  UInt32 = 12,
  UInt64 = 13,
  BFloat16 = 16,
  Float8E4M3FN = 17,
  Float8E4M3FNUZ = 18,
  Float8E5M2 = 19,
  Float8E5M2FNUZ = 20,
  UInt4 = 21,
  Int4 = 22,
  Float4E2M1 = 23,
  Float8E8M0 = 24,
  UInt2 = 25,
  Int2 = 26,
};

/// The name that NumPy and ml_dtypes use, such as "float32".
std::string_view name_of(ElementType type);
std::optional<ElementType> element_type_named(std::string_view name);
int bits_of(ElementType type);

/// What the columns of a tensor stand for, where ONNX has a map from labels to values. Usually empty.
using Labels = std::variant<std::vector<int64_t>, std::vector<std::string>>;

/// A dense, row-major, little-endian tensor. Elements of under a byte are packed, the first in the low bits.
struct Tensor {
  ElementType type = ElementType::Float32;
  std::vector<int64_t> shape;
  std::vector<std::byte> bytes;
  /// It stands for an optional that holds nothing, an empty sequence, or an element beyond a sequence's end.
  bool absent = false;
};

}  // namespace onnx2cpp
