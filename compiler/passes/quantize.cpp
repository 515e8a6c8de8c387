#include "compiler/passes/passes.h"
#include "compiler/passes/quantized_values.h"

namespace onnx2cpp::passes {

using namespace ir;

namespace {

/// Fixed point is quicker on a microcontroller, but about one sum in a million rounds the other way than in
/// float32, and deep models magnify that. Where most runs would have such a sum, an FPU does the scaling.
bool prefers_fixed_point(const Graph& graph, const Target& target) {
  constexpr int64_t kMostSums = 1'000'000;
  int64_t sums = 0;
  for (const auto& node : graph.nodes) sums += node->is<Contract>() ? element_count(node->shape).max() : 0;
  return target.is_microcontroller() && (!target.has_fpu || sums <= kMostSums);
}

}  // namespace

Graph quantize(const Graph& graph, const Target& target) {
  const bool scales_in_integers = prefers_fixed_point(graph, target);
  const Graph in_integers = rewrite(graph, [&](const Candidate& candidate) {
    std::optional<Value> replacement = postpone_sign_flip(candidate);
    if (!replacement) replacement = integer_product(candidate, target);
    if (!replacement) replacement = blocked_product(candidate);
    return replacement ? replacement : requantize(candidate, target, scales_in_integers);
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
