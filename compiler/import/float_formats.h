// Conversions between Float32 and the bits of narrower floats, as integer operations that vectorise.
#pragma once

#include "compiler/ir/builder.h"
#include "onnx2cpp/tensor.h"

namespace onnx2cpp::importer {

/// The attributes of Cast that say what becomes of values that an 8-bit float lacks.
struct Rounding {
  enum class Direction : uint8_t { Up, Down, Nearest };
  bool saturate = false;                     ///< Whether overflow gives the largest finite value.
  Direction direction = Direction::Nearest;  ///< Only for float8_e8m0fnu. Others round ties to even.
};

/// Whether `type` is a float of under 32 bits.
bool is_narrow_float(ElementType type);

/// The Float32 values that Int32 `codes` stand for.
ir::Value decode_float(ir::Value codes, ElementType type);
/// The Int32 codes for the Float32 `x`.
ir::Value encode_float(ir::Value x, ElementType type, Rounding rounding);

}  // namespace onnx2cpp::importer
