#include "compiler/passes/passes.h"
#include "compiler/passes/quantized_values.h"

namespace onnx2cpp::passes {

using namespace ir;

Graph quantize(const Graph& graph, const Target& target) {
  const Graph in_integers = rewrite(graph, [&](const Candidate& candidate) {
    std::optional<Value> replacement = postpone_sign_flip(candidate);
    if (!replacement) replacement = integer_product(candidate, target);
    if (!replacement) replacement = blocked_product(candidate);
    return replacement ? replacement : requantize(candidate, target);
  });
  // Pinned bytes may fold from here on. Wider pinned constants are blocked weights, which kernels unpack.
  return rewrite(in_integers, [&](const Candidate& candidate) {
    const auto* constant = candidate.node.as<Constant>();
    if (constant != nullptr && bytes_of(candidate.node.type) == 1)
      return std::optional(candidate.builder.constant(constant->values));
    return look_up_codes(candidate, target);
  });
}

}  // namespace onnx2cpp::passes
