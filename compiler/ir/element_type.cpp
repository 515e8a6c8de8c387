#include "compiler/ir/array.h"

namespace onnx2cpp {
namespace {

struct ElementTypeFacts {
  std::string_view name;
  Type storage;
  int bits = 8 * bytes_of(storage);
};

/// A number that is no element type has no name.
ElementTypeFacts facts_of(ElementType type) {
  switch (type) {
    case ElementType::Float32: return {"float32", Type::Float32};
    case ElementType::UInt8: return {"uint8", Type::UInt8};
    case ElementType::Int8: return {"int8", Type::Int8};
    case ElementType::UInt16: return {"uint16", Type::UInt16};
    case ElementType::Int16: return {"int16", Type::Int16};
    case ElementType::Int32: return {"int32", Type::Int32};
    case ElementType::Int64: return {"int64", Type::Int64};
    case ElementType::String: return {"string", Type::UInt8};
    case ElementType::Bool: return {"bool", Type::Bool};
    case ElementType::Float16: return {"float16", Type::UInt16};
    case ElementType::Float64: return {"float64", Type::Float64};
    case ElementType::UInt32: return {"uint32", Type::UInt32};
    case ElementType::UInt64: return {"uint64", Type::UInt64};
    case ElementType::BFloat16: return {"bfloat16", Type::UInt16};
    case ElementType::Float8E4M3FN: return {"float8_e4m3fn", Type::UInt8};
    case ElementType::Float8E4M3FNUZ: return {"float8_e4m3fnuz", Type::UInt8};
    case ElementType::Float8E5M2: return {"float8_e5m2", Type::UInt8};
    case ElementType::Float8E5M2FNUZ: return {"float8_e5m2fnuz", Type::UInt8};
    case ElementType::UInt4: return {"uint4", Type::UInt8, 4};
    case ElementType::Int4: return {"int4", Type::UInt8, 4};
    case ElementType::Float4E2M1: return {"float4_e2m1fn", Type::UInt8, 4};
    case ElementType::Float8E8M0: return {"float8_e8m0fnu", Type::UInt8};
    case ElementType::UInt2: return {"uint2", Type::UInt8, 2};
    case ElementType::Int2: return {"int2", Type::UInt8, 2};
  }
  return {"", Type::UInt8};
}

}  // namespace

std::string_view name_of(ElementType type) { return facts_of(type).name; }
int bits_of(ElementType type) { return facts_of(type).bits; }
Type ir::storage_type(ElementType type) { return facts_of(type).storage; }

Shape ir::storage_shape(ElementType type, const Shape& shape) {
  return is_packed(type) ? Shape{ceil_div(element_count(shape), 8 / bits_of(type))} : shape;
}

std::optional<ElementType> element_type_named(std::string_view name) {
  for (int code = 0; code <= UINT8_MAX && !name.empty(); ++code) {
    if (name_of(static_cast<ElementType>(code)) == name) return static_cast<ElementType>(code);
  }
  return std::nullopt;
}

}  // namespace onnx2cpp
