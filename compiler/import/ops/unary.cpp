// Elementwise functions of one tensor, and changes of type.
#include <numbers>

#include "compiler/import/ops/fractions.h"

namespace onnx2cpp::importer {
namespace {

Lowering primitive(Op op) {
  return [op](const Call& call) { return ir::apply(op, {call.input(0)}); };
}

Lowering rounding(Op op) {
  return [op](const Call& call) {
    const Value extents = rounded_extents(op, call.input(0));
    return extents ? extents : ir::apply(op, {call.input(0)});
  };
}

Lowering unary(Value (*function)(Value)) {
  return [function](const Call& call) { return function(call.input(0)); };
}

Value expm1(Value x) { return ir::apply(Op::Expm1, {x}); }
Value log1p(Value x) { return ir::apply(Op::Log1p, {x}); }
Value atan(Value x) { return ir::apply(Op::Atan, {x}); }

/// From here on x * x hides 1, even in float64, and soon overflows float32.
constexpr double kLarge = 0x1p28;

Value asinh(Value x) {
  const Value a = abs(x);
  const Value y = select(a > kLarge, log(a) + std::numbers::ln2, log1p(a + a * a / (sqrt(a * a + 1) + 1)));
  return select(x < 0, -y, y);
}

Value acosh(Value x) {
  return select(x > kLarge, log(x) + std::numbers::ln2, log1p(x - 1 + sqrt(x - 1) * sqrt(x + 1)));
}

Value erf(Value x) {
  return cast(ir::apply(Op::Erf, {is_float(x.type()) ? x : cast(x, Type::Float64)}), x.type());
}

Value is_inf(const Call& call) {
  const Value x = call.input(0);
  const bool positive = call.flag("detect_positive");
  const bool negative = call.flag("detect_negative");
  if (positive && negative) return equal(abs(x), kInfinity);
  if (positive || negative) return equal(x, positive ? kInfinity : -kInfinity);
  return full(*call.builder, Scalar{Type::Bool}, x.shape());
}

Rounding cast_rounding(const Call& call) {
  using enum Rounding::Direction;
  const std::string_view mode = call.choice("round_mode", {"up", "down", "nearest"});
  return {call.integer("saturate", 1) != 0, mode == "up" ? Up : mode == "down" ? Down : Nearest};
}

TypedValue cast_to(const Call& call, ElementType type) {
  if (call.typed_input(0).type == type) return call.typed_input(0);
  const Value extents = is_integer(compute_type(type)) ? rounded_extents(Op::Cast, call.input(0)) : Value();
  return convert(extents ? extents : call.input(0), type, cast_rounding(call));
}

TypedValue cast_operator(const Call& call) {
  const bool by_name = !call.attribute("to").texts.empty();  // As in opset 1.
  return cast_to(call, by_name ? element_type(call.text("to")) : element_type(call.integer("to")));
}

TypedValue bit_cast(const Call& call) {
  const Value x = call.input(0);
  const ElementType from = call.typed_input(0).type;
  const ElementType to = element_type(call.integer("to"));
  if (bits_of(from) != bits_of(to)) fail("{} and {} differ in size", name_of(from), name_of(to));
  // Bool holds only 0 and 1, so a cast keeps its bits.
  const auto reinterpret = from == ElementType::Bool || to == ElementType::Bool ? ir::cast : ir::bitcast;
  return {from_storage(reinterpret(to_storage(x, from), ir::storage_type(to)), to), to};
}

constexpr std::string_view kCastLimits = "not from strings, and to them only from integers";

}  // namespace

Operators unary_operators() {
  return {
      {"Abs", primitive(Op::Abs)},
      {"Acos", unary([](Value x) { return atan(sqrt((1 - x) / (1 + x))) * 2; })},
      {"Acosh", unary(acosh)},
      {"Asin", unary([](Value x) { return atan(x / sqrt((1 - x) * (1 + x))); })},
      {"Asinh", unary(asinh)},
      {"Atan", unary(atan)},
      {"Atanh", unary([](Value x) { return (log1p(x) - log1p(-x)) * 0.5; })},
      {"BitCast", bit_cast},
      {"BitwiseNot", primitive(Op::Not)},
      {"Cast", cast_operator, kCastLimits},
      {"CastLike", [](const Call& call) { return cast_to(call, call.typed_input(1).type); }, kCastLimits},
      {"Ceil", rounding(Op::Ceil)},
      {"Cos", primitive(Op::Cos)},
      {"Cosh", unary([](Value x) { return (exp(x) + exp(-x)) * 0.5; })},
      {"Erf", unary(erf)},
      {"Exp", primitive(Op::Exp)},
      {"Floor", rounding(Op::Floor)},
      {"IsInf", is_inf},
      {"IsNaN", unary(is_nan)},
      {"Log", primitive(Op::Log)},
      {"Neg", primitive(Op::Neg)},
      {"Not", primitive(Op::Not)},
      {"Reciprocal", unary([](Value x) { return 1 / x; })},
      {"Round", primitive(Op::Round)},
      {"Sign", unary([](Value x) { return select(x > 0, 1, select(x < 0, -1, x)); })},
      {"Sin", primitive(Op::Sin)},
      {"Sinh", unary([](Value x) { return (expm1(x) - expm1(-x)) * 0.5; })},
      {"Sqrt", primitive(Op::Sqrt)},
      {"Tan", unary([](Value x) { return ir::apply(Op::Sin, {x}) / ir::apply(Op::Cos, {x}); })},
  };
}

}  // namespace onnx2cpp::importer
