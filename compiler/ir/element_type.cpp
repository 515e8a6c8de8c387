#include "compiler/ir/array.h"

namespace onnx2cpp {
namespace {

struct ElementTypeFacts {
  std::string_view name;
  Type storage;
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
  }
  return {"", Type::UInt8};
}

}  // namespace

std::string_view name_of(ElementType type) { return facts_of(type).name; }
int bits_of(ElementType type) { return 8 * bytes_of(facts_of(type).storage); }
Type ir::storage_type(ElementType type) { return facts_of(type).storage; }

std::optional<ElementType> element_type_named(std::string_view name) {
  for (int code = 0; code <= UINT8_MAX && !name.empty(); ++code) {
    if (name_of(static_cast<ElementType>(code)) == name) return static_cast<ElementType>(code);
  }
  return std::nullopt;
}

}  // namespace onnx2cpp
