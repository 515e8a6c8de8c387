#include "compiler/passes/quantized_values.h"

#include <algorithm>

namespace onnx2cpp::passes {
namespace {

using namespace ir;

constexpr int kTopBit = 0x80;

bool is_code(Type type) { return type == Type::Int8 || type == Type::UInt8; }

/// The codes that `x` is the flip of.
std::optional<Value> unflipped(Value x) {
  if (!is_code(x.type()) || !x.node->is_map(Op::Bitcast) || !x.operand(0).node->is_map(Op::Xor))
    return std::nullopt;
  const std::optional<Scalar> mask = uniform_value(*x.operand(0).operand(1).node);
  return mask && mask->bits == kTopBit ? std::optional(x.operand(0).operand(0)) : std::nullopt;
}

/// What flipping adds to codes that end up of `type`.
int flip_offset(Type type) { return type == Type::UInt8 ? kTopBit : -kTopBit; }

bool is_single_value(Value x) { return element_count(viewed(*x.node).shape) == 1; }

}  // namespace

Value flip_sign(Value codes) {
  if (const std::optional<Value> source = unflipped(codes)) return *source;
  return bitcast(codes ^ kTopBit, codes.type() == Type::Int8 ? Type::UInt8 : Type::Int8);
}

Quantized with_code_type(Quantized x, Type type) {
  return x.codes.type() == type ? x
                                : Quantized{flip_sign(x.codes), x.zero_point + flip_offset(type), x.scale};
}

std::optional<Quantized> as_quantized(Value x, int code_bytes) {
  const Node& node = *x.node;
  Builder& builder = *x.builder;
  const bool is_wide = x.type() == Type::Int32 || x.type() == Type::Float32;
  if (!is_wide ||
      !(node.is<View, Merge>() || node.is_map(Op::Cast) || node.is_map(Op::Sub) || node.is_map(Op::Mul)))
    return std::nullopt;
  if (node.is_map(Op::Cast) && is_integer(x.operand(0).type()) && bytes_of(x.operand(0).type()) == code_bytes)
    return Quantized{x.operand(0), full(builder, {Type::Int32, 0}, x.shape()), {}};

  std::optional<Quantized> inner = as_quantized(x.operand(0), code_bytes);
  if (!inner) return std::nullopt;
  if (node.is<View, Merge>()) {
    if (node.is<Merge>() &&
        !(is_single_value(inner->zero_point) && (!inner->scale || is_single_value(inner->scale))))
      return std::nullopt;
    for (Value* part : {&inner->codes, &inner->zero_point, &inner->scale}) {
      if (*part) *part = builder.add(node.primitive, part->type(), node.shape, {*part});
    }
  } else if (inner->scale) {
    return std::nullopt;
  } else if (node.is_map(Op::Sub)) {
    if (x.type() != Type::Int32) return std::nullopt;
    inner->zero_point = inner->zero_point + x.operand(1);
  } else if (node.is_map(Op::Mul)) {
    if (x.type() != Type::Float32) return std::nullopt;
    inner->scale = x.operand(1);
  }
  return inner;
}

std::optional<Value> postpone_sign_flip(const Candidate& candidate) {
  const Node& node = candidate.node;
  Values operands = candidate.operands;
  if (node.is_map(Op::Sub) && node.type == Type::Int32 && operands[0].node->is_map(Op::Sub) &&
      is_single_value(operands[1]) && is_single_value(operands[0].operand(1))) {
    return operands[0].operand(0) - (operands[0].operand(1) + operands[1]);
  }
  const auto data =
      std::span(operands).first(node.is<Concat>() ? operands.size() : std::min<size_t>(operands.size(), 1));
  if (std::ranges::none_of(data, [](Value each) { return unflipped(each).has_value(); })) return std::nullopt;
  if (node.is_map(Op::Cast) && node.type == Type::Int32)
    return cast(flip_sign(data[0]), node.type) - (-flip_offset(data[0].type()));

  // Flipping keeps the order of codes, so it commutes with whatever only moves or compares them.
  const auto* reduce = node.as<Reduce>();
  if (!node.is<View, Merge, Concat, Gather>() &&
      (reduce == nullptr || (reduce->combine != Op::Max && reduce->combine != Op::Min))) {
    return std::nullopt;
  }
  for (Value& each : data) each = flip_sign(each);
  return flip_sign(candidate.builder.add(node.primitive, data[0].type(), node.shape, operands));
}

}  // namespace onnx2cpp::passes
