// Codes that are a function of other 8-bit codes, such as a quantized Sigmoid's, come from a table of 256.
#include <algorithm>
#include <numeric>

#include "compiler/passes/quantized_values.h"

namespace onnx2cpp::passes {
namespace {

using namespace ir;

constexpr int kCodes = 256;
constexpr size_t kMostSteps = 64;

class Tabulator {
 public:
  explicit Tabulator(const Candidate& candidate) : candidate_(candidate) {}

  Value source;       ///< The one tensor of codes that the function takes.
  int functions = 0;  ///< How many of its steps are slow ones.

  /// The value for each code. Null if it depends on anything else.
  Value table(Value x) {
    Builder& builder = *x.builder;
    if (const std::optional<Scalar> value = uniform_value(*x.node)) return full(builder, *value, {kCodes});
    if (bytes_of(x.type()) == 1 && is_integer(x.type())) {
      if (source && source.node != x.node) return {};
      source = x;
      return cast(builder.index(kCodes), x.type());
    }
    if (const auto known = tables_.find(x.node); known != tables_.end()) return known->second;
    if (!x.node->is<Map>() || ++steps_ > kMostSteps) return {};
    return tables_[x.node] = apply(*x.node);
  }

  Value apply(const Node& node) {
    Values operands;
    for (const Node* operand : node.operands) {
      if (!operands.emplace_back(table({&candidate_.builder, operand}))) return {};
    }
    const Op op = node.as<Map>()->op;
    if ((op >= Op::Exp && op <= Op::Atan) || op == Op::Pow) ++functions;
    return candidate_.builder.map(op, operands, node.type);
  }

 private:
  const Candidate& candidate_;
  std::map<const Node*, Value> tables_;
  size_t steps_ = 0;
};

}  // namespace

std::optional<Value> look_up_codes(const Candidate& candidate, const Target& target) {
  const Node& node = candidate.node;
  if (!node.is_map(Op::Cast) || bytes_of(node.type) != 1 || !is_integer(node.type) ||
      element_count(node.shape).max() < kCodes)
    return std::nullopt;
  Tabulator function(candidate);
  const Value table = function.apply(node);
  // A vector of look-ups takes about as long as one of multiplications and clamps.
  const bool gains = function.functions > 0 || target.max_lanes == 1;
  if (!table || !function.source || !is_known(*table.node) || !gains) return std::nullopt;
  // Vectors can look up only 32-bit entries.
  const Value entries = target.max_lanes > 1 ? cast(table, Type::Int32) : table;
  return cast(take(entries, cast(function.source, Type::Int32) & (kCodes - 1), 0), node.type);
}

}  // namespace onnx2cpp::passes
