#include "compiler/import/element_types.h"

#include <numeric>

#include "compiler/ir/evaluator.h"
#include "compiler/ir/ops.h"

namespace onnx2cpp::importer {
namespace {

using ir::Array;
using ir::Value;

bool is_emulated(ElementType type) { return is_narrow_float(type) || ir::is_packed(type); }

/// From Int32 codes, which have only the type's own bits set.
Value decode(Value codes, ElementType type) {
  if (is_narrow_float(type)) return decode_float(codes, type);
  const int sign = is_unsigned(compute_type(type)) ? 0 : 1 << (bits_of(type) - 1);
  return cast(sign == 0 ? codes : (codes ^ sign) - sign, compute_type(type));
}

int mask_of(ElementType type) { return (1 << bits_of(type)) - 1; }

Value encode(Value x, ElementType type, Rounding rounding = {}) {
  return is_narrow_float(type) ? encode_float(x, type, rounding) : cast(x, Type::Int32) & mask_of(type);
}

/// How many elements one element of the storage type holds.
int per_unit(ElementType type) { return ir::is_packed(type) ? 8 / bits_of(type) : 1; }

/// The elements of a vector of the storage type, as [unit, element].
Value decode_units(Value units, ElementType type) {
  Value codes = unsqueeze(cast(units, Type::Int32), 1);
  if (ir::is_packed(type)) {
    const Value shifts = cast(units.builder->index(per_unit(type)), Type::Int32) * bits_of(type);
    codes = (codes >> shifts) & mask_of(type);
  }
  return decode(codes, type);
}

/// Runs `function` in a graph of its own, so that the model's builder does not keep each step's copy.
Array evaluate_apart(const Array& argument, const std::function<Value(Value)>& function) {
  ir::Builder builder;
  const Value result = function(builder.parameter(argument.type(), to_shape(argument.shape())));
  return evaluate(builder.finish({result}), {argument}).results[0];
}

/// Decodes each value that a unit can have once, and then only copies.
template <typename Unit, typename Element>
Array decode_by_table(const Array& stored, ElementType type, const std::vector<int64_t>& shape) {
  const Array every_unit(stored.type(), {int64_t{1} << (8 * sizeof(Unit))});
  std::iota(every_unit.data<Unit>(), every_unit.data<Unit>() + every_unit.size(), Unit{0});
  const Array table = evaluate_apart(every_unit, [&](Value units) { return decode_units(units, type); });
  Array result(table.type(), shape);
  const Unit* units = stored.data<Unit>();
  const Element* rows = table.data<Element>();
  const int64_t row_length = per_unit(type);
  Element* next = result.data<Element>();
  for (const Element* end = next + result.size(); next != end; ++units) {
    for (int64_t i = 0; i < row_length && next != end; ++i) *next++ = rows[*units * row_length + i];
  }
  return result;
}

Array decode_array(const Array& stored, ElementType type, const std::vector<int64_t>& shape) {
  if (stored.size() < int64_t{1} << (8 * bytes_of(stored.type())))
    return evaluate_apart(stored, [&](Value units) { return from_port(units, type, to_shape(shape)); });
  if (stored.type() == Type::UInt16) return decode_by_table<uint16_t, float>(stored, type, shape);
  if (is_narrow_float(type)) return decode_by_table<uint8_t, float>(stored, type, shape);
  return decode_by_table<uint8_t, uint8_t>(stored, type, shape);
}

}  // namespace

Type compute_type(ElementType type) {
  if (is_narrow_float(type)) return Type::Float32;
  return type == ElementType::Int4 || type == ElementType::Int2 ? Type::Int8 : ir::storage_type(type);
}

ElementType plain_element_type(Type type) {
  using enum ElementType;
  for (const ElementType each :
       {Bool, Int8, UInt8, Int16, UInt16, Int32, UInt32, Int64, UInt64, Float32, Float64}) {
    if (ir::storage_type(each) == type) return each;
  }
  bug("a tensor has a type that ONNX lacks");
}

Value from_storage(Value stored, ElementType type) {
  return is_emulated(type) ? decode(cast(stored, Type::Int32), type) : stored;
}

Value to_storage(Value x, ElementType type) {
  return is_emulated(type) ? cast(encode(x, type), ir::storage_type(type)) : x;
}

Value from_port(Value stored, ElementType type, const Shape& shape) {
  if (!ir::is_packed(type)) return reshape(from_storage(stored, type), shape);
  if (const auto* constant = stored.node->as<ir::Constant>())
    return stored.builder->constant(decode_array(constant->values, type, static_extents(shape)));
  const Dim units = element_count(stored.shape());
  const Value all = reshape(decode_units(reshape(stored, {units}), type), {units * per_unit(type)});
  return reshape(slice(all, 0, 0, element_count(shape)), shape);
}

Value to_port(Value x, ElementType type) {
  if (!ir::is_packed(type)) return to_storage(x, type);
  const Dim count = element_count(x.shape());
  const Dim units = ir::storage_shape(type, x.shape())[0];
  const Value codes = reshape(encode(x, type), {count});
  const Value padded = pad(codes, 0, 0, units * per_unit(type) - count, scalar_like(codes, 0));
  const Value rows = reshape(padded, {units, per_unit(type)});
  Value packed = pick(rows, 1, 0);
  for (int i = 1; i < per_unit(type); ++i) packed = packed | (pick(rows, 1, i) << (i * bits_of(type)));
  return cast(packed, Type::UInt8);
}

Array computed_array(Tensor tensor) {
  const ElementType type = tensor.type;
  const std::vector<int64_t> shape = tensor.shape;
  const Array stored = ir::to_array(std::move(tensor));
  return is_emulated(type) ? decode_array(stored, type, shape) : stored;
}

Tensor stored_tensor(const Array& computed, ElementType type) {
  const Array stored = evaluate_apart(computed, [&](Value x) { return to_port(x, type); });
  return {type, computed.shape(), {stored.bytes().begin(), stored.bytes().end()}};
}

TypedValue convert(Value x, ElementType type, Rounding rounding) {
  x = cast(x, compute_type(type));
  if (!is_emulated(type)) return {x, type};
  const auto round = [&](Value exact) { return decode(encode(exact, type, rounding), type); };
  const auto* constant = x.node->as<ir::Constant>();
  return {constant != nullptr ? x.builder->constant(evaluate_apart(constant->values, round)) : round(x),
          type};
}

}  // namespace onnx2cpp::importer
