// Weights whose scale changes along the sum, block by block. They stay packed in 32-bit words, and the
// product's kernel unpacks and scales them.
#include <algorithm>

#include "compiler/ir/evaluator.h"
#include "compiler/passes/quantized_values.h"
#include "compiler/passes/unflatten_products.h"

namespace onnx2cpp::passes {
namespace {

using namespace ir;

/// The values of a constant, pinned or not, or of a view or a conversion of one.
Value unpinned(Value x) {
  if (const auto* constant = x.node->as<Constant>()) return x.builder->constant(constant->values);
  if (!x.node->is<View, Map>()) return x;
  Values operands;
  for (int k = 0; k < length(x.node->operands); ++k) operands.push_back(unpinned(x.operand(k)));
  return x.builder->add(x.node->primitive, x.type(), x.shape(), operands);
}

/// `x` as a pinned constant of `type`, stored only along the axes that it varies with.
Value pinned(Value x, Type type) {
  if (uniform_value(*x.node)) return cast(x, type);
  const Array values = known_values(viewed(*cast(x, type).node));
  const Value stored = x.builder->add(Constant{values, true}, type, to_shape(values.shape()), {});
  const auto* view = cast(x, type).node->as<View>();
  return view != nullptr ? x.builder->view(stored, x.shape(), view->map) : stored;
}

/// The codes, less `least`, as words along the last axis.
Array to_words(const Array& codes, int64_t least, int bits) {
  std::vector<int64_t> shape = codes.shape();
  shape.back() = 1;
  const int64_t fields = codes.shape().back();
  Array words(Type::Int32, shape);
  with_type(codes.type(), [&]<typename T>(T) {
    for (int64_t i = 0; i < codes.size(); ++i)
      words.data<uint32_t>()[i / fields] |=
          static_cast<uint32_t>(static_cast<int64_t>(codes.data<T>()[i]) - least) << (i % fields * bits);
  });
  return words;
}

}  // namespace

std::optional<Value> blocked_product(const Candidate& candidate) {
  if (!candidate.node.is<Contract>() || candidate.node.type != Type::Float32) return std::nullopt;
  Builder& builder = candidate.builder;
  const Node& merge = viewed(*candidate.operands[1].node);
  if (!merge.is<Merge>() || !as_quantized({&builder, merge.operands[0]})) return std::nullopt;
  const std::optional<Value> product = unflatten(candidate, 1);
  if (!product || !product->node->is<Contract>()) return std::nullopt;
  Contract contract = *product->node->as<Contract>();
  const Quantized weights = *as_quantized(product->operand(1));
  const Value codes = unpinned(weights.codes);
  const Value zero_point = unpinned(weights.zero_point);
  if (!weights.scale || !is_known(*codes.node) || !is_known(*zero_point.node)) return std::nullopt;

  const auto extreme = [&](Op op, Value x) {
    const Value source{&builder, &viewed(*x.node)};
    return uniform_value(*reduce(op, source, natural_order(source.rank()), false).node)->as_int();
  };
  const int64_t least = std::min(extreme(Op::Min, codes), extreme(Op::Min, zero_point));
  const int64_t range = extreme(Op::Max, codes) - least;
  const int bits = range < 16 ? 4 : 8;
  const int64_t fields = 32 / bits;

  // The last window axis runs through a block. It becomes words, and the fields of a word.
  Shape space = iteration_space(*product->node);
  const int last = length(space) - 1;
  if (range > 255 || !space[last].is_constant() || space[last].value() % fields != 0) return std::nullopt;
  IndexMap split = identity_map(space);
  split[last] = axis(last) * fields + axis(last + 1);
  contract.window.back() = space[last] = space[last].value() / fields;
  contract.window.push_back(space.emplace_back(fields));
  for (IndexMap& map : contract.maps) map = compose(map, split);
  for (int i = 0; i < length(space); ++i) space[i] = uses_axis(contract.maps[1], i) ? space[i] : 1;
  const auto in_space = [&](Value x) { return builder.view(x, space, contract.maps[1]); };

  std::vector<int64_t> shifts;
  for (int shift = 0; shift < 32; shift += bits) shifts.push_back(shift);
  const Value words =
      pinned(builder.constant(to_words(known_values(*in_space(codes).node), least, bits)), Type::Int32);
  const Value field =
      (words >> builder.constant(Array::from_ints(Type::Int32, {fields}, shifts))) & ((1 << bits) - 1);
  const Value zero = cast(pinned(in_space(zero_point - least), Type::UInt16), Type::Int32);
  const Value unpacked = cast(field - zero, Type::Float32) * in_space(weights.scale);
  contract.maps[1] = identity_map(space);
  return builder.add(contract, Type::Float32, product->shape(), {product->operand(0), unpacked});
}

}  // namespace onnx2cpp::passes
