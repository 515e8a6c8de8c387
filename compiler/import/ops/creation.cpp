// Tensors that are made from attributes, extents and coordinates.
#include <cmath>

#include "compiler/import/bounds.h"
#include "compiler/import/ops/common.h"
#include "compiler/import/strings.h"

namespace onnx2cpp::importer {
namespace {

Results constant(const Call& call) {
  for (const char* name : {"value", "sparse_value"}) {
    if (call.has(name)) return call.tensor(name);
  }
  ir::Builder& builder = *call.builder;
  if (call.has("value_int"))
    return builder.constant(Scalar::from_int(Type::Int64, call.integer("value_int")));
  if (call.has("value_float"))
    return builder.constant(Scalar::from_double(Type::Float32, call.real("value_float")));
  if (call.has("value_ints")) {
    const std::vector<int64_t> values = call.integers("value_ints");
    return builder.constant(ir::Array::from_ints(Type::Int64, {length(values)}, values));
  }
  if (call.has("value_floats")) {
    const std::vector<double> values = call.reals("value_floats");
    return builder.constant(ir::Array::from_doubles(Type::Float32, {length(values)}, values));
  }
  if (call.has("value_strings")) return string_constant(builder, call.texts("value_strings"));
  if (call.has("value_string")) {
    const Value one = string_constant(builder, {call.text("value_string")}).value;
    return TypedValue{pick(one, 0, 0), ElementType::String};
  }
  fail("it lacks the attribute value");
}

TypedValue constant_of_shape(const Call& call) {
  const Shape shape = shape_input(call, 0);
  const TypedValue fill =
      call.has("value") ? call.tensor("value") : TypedValue{call.builder->constant(Scalar{Type::Float32})};
  return {broadcast_to(reshape(fill.value, {}), shape), fill.type};
}

Value shape(const Call& call) {
  const Value x = call.input(0);
  const auto position = [&](int64_t axis) {
    return static_cast<int>(std::clamp<int64_t>(axis < 0 ? axis + x.rank() : axis, 0, x.rank()));
  };
  const Shape extents =
      extents_of(x, position(call.integer("start", 0)), position(call.integer("end", x.rank())));
  return call.builder->extents(extents, {length(extents)});
}

Dim range_length(const Call& call) {
  const Value start = call.scalar(0);
  const Value limit = call.scalar(1);
  const Value delta = call.scalar(2);
  const std::optional<Dim> step = known_dim(delta);
  if (step == 0) fail("its delta is 0");
  if (step && step->is_constant() && known_dim(start) && known_dim(limit)) {
    const Dim direction = step->value() > 0 ? 1 : -1;
    return max(ceil_div((call.dim(1) - call.dim(0)) * direction, *step * direction), 0);
  }
  Value count;
  if (is_float(start.type())) {
    count = ir::apply(Op::Ceil, {(limit - start) / delta});
    if (const auto known = known_array(count); known && !std::isfinite(known->at(0).as_double()))
      fail("its number of steps is not finite");
  } else {
    const Value stride = cast(delta, Type::Int64);
    count = (cast(limit, Type::Int64) - cast(start, Type::Int64) + stride - clip(stride, -1, 1)) / stride;
  }
  call.builder->check(~equal(delta, 0), Status::BadShape);
  return to_extent(call, {0, 1, 2}, maximum(cast(count, Type::Int64), 0), given_bound(call, 0, 0, 1));
}

Value range(const Call& call) {
  const Value start = call.scalar(0);
  return iota(*call.builder, range_length(call), start.type()) * call.scalar(2) + start;
}

/// For each element of the last two axes, how far it is to the right of the main diagonal.
Value diagonal_number(Value x) {
  return x.builder->index(x.dim(-1)) - unsqueeze(x.builder->index(x.dim(-2)), 1);
}

TypedValue eye_like(const Call& call) {
  require_rank(call.input(0), 2, "its input");
  const ElementType type = call.has("dtype") ? element_type(call.integer("dtype")) : call.typed_input(0).type;
  return {cast(equal(diagonal_number(call.input(0)), call.integer("k")), compute_type(type)), type};
}

Value trilu(const Call& call) {
  const Value x = call.input(0);
  const ir::Operand k = call.has_input(1) ? ir::Operand(call.scalar(1)) : ir::Operand(0);
  return select(call.flag("upper") ? diagonal_number(x) >= k : diagonal_number(x) <= k, x, 0);
}

Value one_hot(const Call& call) {
  const int rank = call.input(0).rank() + 1;
  const int axis = normalize_axis(call.integer("axis"), rank);
  const Dim depth = to_extent(call, {1}, elements_of(call.scalar(1))[0], given_bound(call, 0, axis, rank));
  const Value values = reshape(call.input(2), {2});
  Value indices = cast(call.input(0), Type::Int64);
  if (call.opset >= 11) indices = select(indices < 0, indices + extent_like(indices, depth), indices);
  const Value hot = equal(unsqueeze(indices, axis), along_axis(call.builder->index(depth), axis, rank));
  return select(hot, pick(values, 0, 1), pick(values, 0, 0));
}

}  // namespace

Operators creation_operators() {
  return {
      {.name = "Constant", .lower = constant, .takes = Takes::NumbersAndStrings},
      {"ConstantOfShape", constant_of_shape},
      {"EyeLike", eye_like},
      {"OneHot", one_hot},
      {"Range", range},
      {"Shape", shape},
      {"Size",
       [](const Call& call) { return dim_value(*call.builder, element_count(call.input(0).shape())); }},
      {"Trilu", trilu},
  };
}

}  // namespace onnx2cpp::importer
