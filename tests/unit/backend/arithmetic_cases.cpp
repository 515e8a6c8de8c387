#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "compiler/base/arithmetic.h"
#include "tests/unit/backend/cases.h"

namespace onnx2cpp::kernel::test {
namespace {

using ScalarOp = onnx2cpp::Op;

Value cast(Value x, Type to) { return x.builder->convert(Op::Cast, x, to); }
Scalar cast(Scalar x, Type to) { return compute(ScalarOp::Cast, to, std::array{x}); }

std::vector<Type> types_for(int lanes) {
  if (lanes > 1) return {Type::Bool, Type::Int32, Type::UInt32, Type::Float32};
  return {Type::Bool,   Type::Int8,  Type::UInt8,  Type::Int16,   Type::UInt16,  Type::Int32,
          Type::UInt32, Type::Int64, Type::UInt64, Type::Float32, Type::Float64, Type::Index};
}

/// An Index never overflows, and it divides only by positive numbers.
Numbers values_of(Type type, ScalarOp op) {
  if (type != Type::Index) return edge_values(type);
  Numbers values;
  for (const int x : {1, 2, 3, 7, 20, 0, -1, -1000}) {
    if (x > 0 || (op != ScalarOp::Div && op != ScalarOp::Rem)) values.push_back(Scalar::from_int(type, x));
  }
  return values;
}

/// Applies `op`, with `literal` as its last operand if there is one. Bool vectors are Int32 in memory.
Case operation(ScalarOp op, Type result, int lanes, std::vector<Numbers> inputs,
               std::optional<Scalar> literal = {}) {
  const auto stored = [=](Type type) { return type == Type::Bool && lanes > 1 ? Type::Int32 : type; };
  std::vector<Type> types;
  for (Numbers& input : inputs) {
    types.push_back(input.front().type);
    for (Scalar& x : input) x = cast(x, stored(x.type));
  }
  const auto formula = [=](Values operands) {
    Builder& kernel = *operands.front().builder;
    for (int i = 0; i < length(types); ++i) operands[i] = cast(operands[i], types[i]);
    if (literal) operands.push_back(kernel.literal(*literal, lanes));
    return cast(kernel.add(to_kernel_op(op), number(result, lanes), operands), stored(result));
  };
  const auto reference = [=](Numbers operands) {
    for (int i = 0; i < length(types); ++i) operands[i] = cast(operands[i], types[i]);
    if (literal) operands.push_back(*literal);
    return cast(compute(op, result, operands), stored(result));
  };
  const std::string name = fmt::format("{} of {}{} to {}", name_of(op), name_of(types.back()),
                                       literal ? " and " + literal->str() : "", name_of(result));
  Case item = elementwise(name, lanes, std::move(inputs), formula, reference);
  item.any_zero = op == ScalarOp::Min || op == ScalarOp::Max;
  return item;
}

bool is_approximate(ScalarOp op) {
  return (op >= ScalarOp::Exp && op <= ScalarOp::Atan) || op == ScalarOp::Pow;
}

/// The literals that selection treats apart.
std::vector<double> literals_for(ScalarOp op, Type type) {
  if (op == ScalarOp::ShiftLeft || op == ScalarOp::ShiftRight) return {0, 5, 70};
  if (is_float(type) && (op == ScalarOp::Min || op == ScalarOp::Max)) return {0, NAN};
  if (type == Type::Index || is_float(type) || (op != ScalarOp::Div && op != ScalarOp::Rem)) return {};
  return {0, -1, 7};
}

void add_operations(std::vector<Case>& cases, Type type, int lanes) {
  for (auto op = ScalarOp::Neg; op < ScalarOp::Select; op = static_cast<ScalarOp>(static_cast<int>(op) + 1)) {
    if (!accepts(op, type) || op == ScalarOp::Cast || op == ScalarOp::Bitcast) continue;
    if (type == Type::Float32 && is_approximate(op)) continue;
    const Numbers values = values_of(type, op);
    const Type result = is_comparison(op) ? Type::Bool : type;
    cases.push_back(
        operation(op, result, lanes, arity(op) == 1 ? std::vector<Numbers>{values} : all_pairs(values)));
    // The program under test may use another build of the C library.
    if (is_approximate(op)) cases.back().ulps = 2;
    for (const double literal : literals_for(op, type)) {
      cases.push_back(operation(op, result, lanes, {values}, Scalar::from_double(type, literal)));
    }
  }
  std::vector<Numbers> inputs = all_pairs(values_of(type, ScalarOp::Select));
  Numbers conditions;
  for (int i = 0; i < length(inputs[0]); ++i) conditions.push_back(Scalar::from_int(Type::Bool, i % 3 == 1));
  inputs.insert(inputs.begin(), conditions);
  cases.push_back(operation(ScalarOp::Select, type, lanes, inputs));
}

void add_conversions(std::vector<Case>& cases, const Target& target, Type type, int lanes) {
  for (const Type to : types_for(lanes)) {
    // The harness lays out an Index in 64 bits.
    if (to == type || (to == Type::Index && target.is_32_bit())) continue;
    cases.push_back(operation(ScalarOp::Cast, to, lanes, {edge_values(type)}));
    const auto has_bits = [](Type side) { return side != Type::Bool && side != Type::Index; };
    if (bytes_of(to) == bytes_of(type) && has_bits(to) && has_bits(type)) {
      cases.push_back(operation(ScalarOp::Bitcast, to, lanes, {edge_values(type)}));
    }
  }
}

/// Small whole numbers, on which one rounding and two agree.
Case multiply_add(Type type, int lanes) {
  Numbers values;
  for (int i = -3; i < 5; ++i) values.push_back(Scalar::from_int(type, 5 * i + 1));
  return elementwise(
      fmt::format("Fma of {}", name_of(type)), lanes, all_pairs(values),
      [](const Values& x) { return fma(x[0], x[1], x[0]); },
      [=](const Numbers& x) {
        return compute(ScalarOp::Add, type, std::array{compute(ScalarOp::Mul, type, x), x[0]});
      });
}

/// A vector against a scalar that is known only at run time, which some CPUs have instructions for.
Case compare_with_scalar(ScalarOp op, bool scalar_first, int lanes) {
  const Numbers values = {Scalar::from_double(Type::Float32, 1), Scalar::from_double(Type::Float32, NAN),
                          Scalar::from_double(Type::Float32, -2), Scalar::from_double(Type::Float32, 3)};
  Case item{.name = fmt::format("{} with a scalar in {} lanes", name_of(op), lanes), .inputs = {{}}};
  for (int i = 0; i < std::max(lanes, 4); ++i) item.inputs[0].push_back(values[i % 4]);
  for (const Scalar& scalar : values) {
    for (int i = 0; i < lanes; ++i) {
      const Numbers pair = scalar_first ? Numbers{scalar, values[i % 4]} : Numbers{values[i % 4], scalar};
      item.expected.emplace_back(cast(compute(op, Type::Bool, pair), Type::Int32));
    }
  }
  item.body = [=](Builder& kernel, const Values& inputs, Value output) {
    kernel.loop("i", 0, 4, [&](const Dim& i) {
      Values pair = {kernel.load(inputs[0], 0, lanes), kernel.load(inputs[0], i)};
      if (scalar_first) std::swap(pair[0], pair[1]);
      kernel.store(output, i * lanes, cast(kernel.compute(to_kernel_op(op), pair), Type::Int32));
    });
  };
  return item;
}

/// Every edge value, written into the code.
Case literals(Type type, int lanes) {
  const Numbers values = edge_values(type);
  Case item{.name = fmt::format("literals of {} in {} lanes", name_of(type), lanes)};
  for (const Scalar& x : values) item.expected.insert(item.expected.end(), lanes, x);
  item.body = [=](Builder& kernel, const Values&, Value output) {
    for (int i = 0; i < length(values); ++i)
      kernel.store(output, i * lanes, kernel.literal(values[i], lanes));
  };
  return item;
}

}  // namespace

void add_arithmetic_cases(std::vector<Case>& cases, const Target& target, bool every_type) {
  for (const int lanes : widths_of(target)) {
    for (const ScalarOp op : {ScalarOp::Less, ScalarOp::LessEqual}) {
      for (const bool scalar_first : {false, true})
        cases.push_back(compare_with_scalar(op, scalar_first, lanes));
    }
    for (const Type type : types_for(lanes)) {
      if (lanes == 1 && type != Type::Float32 && !every_type) continue;
      add_operations(cases, type, lanes);
      add_conversions(cases, target, type, lanes);
      if (type == Type::Bool) continue;
      cases.push_back(multiply_add(type, lanes));
      cases.push_back(literals(type, lanes));
    }
  }
}

}  // namespace onnx2cpp::kernel::test
