// Tensors that are made from attributes, extents and coordinates.
#include <cmath>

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
  const Shape shape = call.dims(0);
  for (const Dim& extent : shape) call.builder->require_at_most(0, extent, "an extent of the shape");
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
  const double delta = call.constant_scalar(2).as_double();
  if (delta == 0) fail("its delta is 0");
  const bool whole = known_dims(call.input(0)) && known_dims(call.input(1)) && known_dims(call.input(2));
  if (whole || !is_float(call.input(0).type())) {
    const Dim direction = delta > 0 ? 1 : -1;
    return max(ceil_div((call.dim(1) - call.dim(0)) * direction, call.dim(2) * direction), 0);
  }
  call.constant(0);
  call.constant(1);
  const Value steps = (call.scalar(1) - call.scalar(0)) / call.scalar(2);
  const double count = std::ceil(known_array(steps)->at(0).as_double());
  if (!std::isfinite(count)) fail("its number of steps is not finite");
  return max(Scalar::from_double(Type::Int64, count).as_int(), 0);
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
  const Dim depth = call.dim(1);
  call.builder->require_at_most(0, depth, "the depth");
  const Value values = reshape(call.input(2), {2});
  Value indices = cast(call.input(0), Type::Int64);
  if (call.opset >= 11) indices = select(indices < 0, indices + extent_like(indices, depth), indices);
  const int rank = indices.rank() + 1;
  const int axis = normalize_axis(call.integer("axis"), rank);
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
