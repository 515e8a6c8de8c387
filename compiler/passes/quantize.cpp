#include "compiler/passes/passes.h"
#include "compiler/passes/quantized_values.h"

namespace onnx2cpp::passes {

using namespace ir;

Graph quantize(const Graph& graph, const Target& target) {
  const Graph in_integers = rewrite(graph, [&](const Candidate& candidate) {
    std::optional<Value> replacement = postpone_sign_flip(candidate);
    if (!replacement) replacement = integer_product(candidate, target);
    return replacement ? replacement : requantize(candidate, target);
  });
  return rewrite(in_integers, [](const Candidate& candidate) -> std::optional<Value> {
    const auto* constant = candidate.node.as<Constant>();
    return constant != nullptr ? std::optional(candidate.builder.constant(constant->values)) : std::nullopt;
  });
}

}  // namespace onnx2cpp::passes
