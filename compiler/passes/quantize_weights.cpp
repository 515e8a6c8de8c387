#include <algorithm>
#include <cmath>

#include "compiler/ir/evaluator.h"
#include "compiler/ir/ops.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"

namespace onnx2cpp::passes {
namespace {

using namespace ir;

constexpr int kLargestCode = 127;
/// Below this many weights for each scale, little is saved.
constexpr int64_t kFewestForAScale = 16;

struct Codes {
  Value codes, scales;
};

/// Symmetric codes, with one scale for all the weights along `shared_axes`.
std::optional<Codes> to_codes(Value weights, const std::vector<int>& shared_axes) {
  if (weights.type() != Type::Float32 || !is_known(*weights.node) || uniform_value(*weights.node))
    return std::nullopt;
  const Value largest = reduce(Op::Max, abs(weights), shared_axes, true);
  const std::optional<Array> sizes = known_array(largest);
  if (!sizes || sizes->size() * kFewestForAScale > element_count(weights.shape()).value() ||
      !std::ranges::all_of(sizes->to_doubles(), [](double size) { return std::isfinite(size); }))
    return std::nullopt;
  const Value scales = maximum(largest / kLargestCode, std::numeric_limits<float>::min());
  return Codes{weights.builder->pin(cast(apply(Op::Round, {weights / scales}), Type::Int8)), scales};
}

std::optional<Value> quantize_product(const Candidate& candidate, const Contract& contract) {
  Values operands = candidate.operands;
  const int side = is_known(*operands[1].node) ? 1 : 0;
  std::vector<int> summed;
  for (int i = 0; i < operands[side].rank(); ++i) {
    if (contract.maps[side][i].rank() > candidate.node.rank()) summed.push_back(i);
  }
  const std::optional<Codes> weights = to_codes(operands[side], summed);
  if (!weights) return std::nullopt;
  operands[side] = cast(weights->codes, Type::Float32) * weights->scales;
  return candidate.builder.add(contract, candidate.node.type, candidate.node.shape, operands);
}

std::optional<Value> quantize_table(const Candidate& candidate, const Gather& gather) {
  std::vector<int> within_row = natural_order(candidate.operands[0].rank());
  std::erase_if(within_row, [&](int i) { return std::ranges::count(gather.axes, i) > 0; });
  const std::optional<Codes> table = to_codes(candidate.operands[0], within_row);
  if (!table) return std::nullopt;
  const Values indices(candidate.operands.begin() + 1, candidate.operands.end());
  return cast(candidate.builder.gather(table->codes, gather.map, gather.axes, indices), Type::Float32) *
         candidate.builder.gather(table->scales, IndexMap(gather.map.size()), gather.axes, indices);
}

}  // namespace

Graph quantize_weights(const Graph& graph) {
  return rewrite(graph, [](const Candidate& candidate) -> std::optional<Value> {
    if (const auto* contract = candidate.node.as<Contract>()) return quantize_product(candidate, *contract);
    if (const auto* gather = candidate.node.as<Gather>()) return quantize_table(candidate, *gather);
    return std::nullopt;
  });
}

}  // namespace onnx2cpp::passes
