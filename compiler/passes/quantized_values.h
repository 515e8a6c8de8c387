// Recognising quantized tensors in the primitives that the importer lowers them to.
#pragma once

#include <optional>

#include "compiler/ir/ops.h"
#include "compiler/passes/rewrite.h"
#include "compiler/target/target.h"

namespace onnx2cpp::passes {

/// A value as (codes - zero_point) * scale. All three have its shape.
struct Quantized {
  ir::Value codes;       ///< Int8 or UInt8.
  ir::Value zero_point;  ///< Int32.
  ir::Value scale;       ///< Float32. Null for 1.
};

/// With `code_bytes` 2 it finds 16-bit codes instead.
std::optional<Quantized> as_quantized(ir::Value x, int code_bytes = 1);

/// The type that the target's dot products want activations in.
inline Type activation_type(const Target& target) {
  return target.unsigned_activations ? Type::UInt8 : Type::Int8;
}

/// 8-bit codes in the type of the other sign: 128 more if that is unsigned, or else 128 less.
ir::Value flip_sign(ir::Value codes);
/// The same numbers, with codes of `type`.
Quantized with_code_type(Quantized x, Type type);

/// The rules of the pass `quantize`.
std::optional<ir::Value> postpone_sign_flip(const Candidate& candidate);
std::optional<ir::Value> integer_product(const Candidate& candidate, const Target& target);
std::optional<ir::Value> blocked_product(const Candidate& candidate);
std::optional<ir::Value> requantize(const Candidate& candidate, const Target& target, bool in_integers);
std::optional<ir::Value> look_up_codes(const Candidate& candidate, const Target& target);

}  // namespace onnx2cpp::passes
