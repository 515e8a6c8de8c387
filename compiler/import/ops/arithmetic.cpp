// Elementwise functions of several tensors.
#include <algorithm>

#include "compiler/import/ops/common.h"

namespace onnx2cpp::importer {
namespace {

/// Before opset 7, the second operand may line up with the first at `axis` rather than at the end.
Value second_operand(const Call& call) {
  const Value b = call.input(1);
  if (!call.flag("broadcast") || !call.has("axis") || element_count(b.shape()) == 1) return b;
  const int rank = call.input(0).rank();
  const int after = rank - normalize_axis(call.integer("axis"), rank) - b.rank();
  if (after < 0)
    fail<ShapeError>("its second input does not fit into the first at axis {}", call.integer("axis"));
  return reshape(b, join(b.shape(), Shape(after, 1)));
}

Lowering pairwise(Op op) {
  return [op](const Call& call) { return binary(op, call.input(0), second_operand(call)); };
}

Lowering swapped(Op op) {
  return [op](const Call& call) { return binary(op, second_operand(call), call.input(0)); };
}

Value combine_all(Op op, const Call& call) {
  Value result;
  for (const Value x : call.inputs()) result = result ? binary(op, result, x) : x;
  return result;
}

Lowering variadic(Op op) {
  return [op](const Call& call) { return combine_all(op, call); };
}

bool never_negative(Value x) {
  if (is_unsigned(x.type())) return true;
  const auto dims = known_dims(x);
  return dims && std::ranges::all_of(*dims, [](const Dim& each) { return each.min() >= 0; });
}

Value mod(const Call& call) {
  const Value a = call.input(0);
  const Value b = call.input(1);
  const Value remainder = a % b;
  if (call.flag("fmod") || (never_negative(a) && never_negative(b))) return remainder;
  const Value signs_differ = ((remainder < 0) & (b > 0)) | ((remainder > 0) & (b < 0));
  return select(signs_differ, remainder + b, remainder);
}

Value pow(const Call& call) {
  const Value base = call.input(0);
  const Value exponent = second_operand(call);
  if (const std::optional<Scalar> known = uniform_value(*exponent.node)) {
    const Shape shape = broadcast_shapes(*call.builder, base.shape(), exponent.shape());
    return broadcast_to(power(base, known->as_double()), shape);
  }
  const Type type = is_float(base.type()) ? base.type() : Type::Float64;
  return cast(binary(Op::Pow, cast(base, type), cast(exponent, type)), base.type());
}

Value bit_shift(const Call& call) {
  const bool left = call.choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
  return binary(left ? Op::ShiftLeft : Op::ShiftRight, call.input(0), call.input(1));
}

}  // namespace

Operators arithmetic_operators() {
  return {
      {"Add", pairwise(Op::Add)},
      {"And", pairwise(Op::And)},
      {"BitShift", bit_shift},
      {"BitwiseAnd", pairwise(Op::And)},
      {"BitwiseOr", pairwise(Op::Or)},
      {"BitwiseXor", pairwise(Op::Xor)},
      {"Div", pairwise(Op::Div)},
      {"Equal", pairwise(Op::Equal)},
      {"Greater", swapped(Op::Less)},
      {"GreaterOrEqual", swapped(Op::LessEqual)},
      {"Less", pairwise(Op::Less)},
      {"LessOrEqual", pairwise(Op::LessEqual)},
      {"Max", variadic(Op::Max)},
      {"Mean", [](const Call& call) { return combine_all(Op::Add, call) / call.input_count(); }},
      {"Min", variadic(Op::Min)},
      {"Mod", mod},
      {"Mul", pairwise(Op::Mul)},
      {"Or", pairwise(Op::Or)},
      {"Pow", pow},
      {"Sub", pairwise(Op::Sub)},
      {"Sum", variadic(Op::Add)},
      {"Where", [](const Call& call) { return select(call.input(0), call.input(1), call.input(2)); }},
      {"Xor", pairwise(Op::Xor)},
  };
}

}  // namespace onnx2cpp::importer
