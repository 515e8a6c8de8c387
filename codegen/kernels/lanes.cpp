#include "codegen/kernels/lanes.h"

#include <algorithm>

namespace onnx2cpp::kernel {
namespace {

bool is_narrow_integer(Type type) { return is_integer(type) && bytes_of(type) < 4; }

Value as(Value x, Type type) {
  if (const std::optional<Scalar> value = x.literal(); value && !is_float(value->type)) {
    return x.builder->literal(Scalar::from_int(type, value->as_int()), x.lanes());
  }
  return x.builder->convert(Op::Cast, x, type);
}

bool keeps_range(Op op) {
  return op == Op::Min || op == Op::Max || op == Op::And || op == Op::Or || op == Op::Xor ||
         op == Op::ShiftRight || op == Op::Select;
}

}  // namespace

Value to_lanes(Value x, int lanes) {
  return x.builder->splat(lanes > 1 && is_narrow_integer(x.type().element) ? as(x, Type::Int32) : x, lanes);
}

Value wrap_lanes(Value x, Type type) {
  if (x.lanes() == 1 || !is_narrow_integer(type)) return x;
  const int bits = 8 * bytes_of(type);
  return is_unsigned(type) ? x & ((1 << bits) - 1) : (x << (32 - bits)) >> (32 - bits);
}

Value compute_lanes(onnx2cpp::Op scalar_op, Type type, Values operands) {
  Builder& builder = *operands[0].builder;
  const Op op = to_kernel_op(scalar_op);
  const int lanes = std::ranges::max(operands, {}, &Value::lanes).lanes();
  for (Value& operand : operands) operand = to_lanes(operand, lanes);
  if (op != Op::Cast && op != Op::Bitcast) {
    const Value result = builder.compute(op, operands);
    return keeps_range(op) ? result : wrap_lanes(result, type);
  }
  return wrap_lanes(
      builder.convert(op, operands[0], lanes > 1 && is_narrow_integer(type) ? Type::Int32 : type), type);
}

Values interleave(Values vectors) {
  const int count = length(vectors);
  for (int done = 1; done < count; done *= 2) {
    Values zipped;
    for (int i = 0; i < count / 2; ++i) {
      for (const Op op : {Op::ZipLow, Op::ZipHigh})
        zipped.push_back(vectors[i].builder->compute(op, {vectors[i], vectors[i + count / 2]}));
    }
    vectors = zipped;
  }
  return vectors;
}

Value load_lanes(const LaneAccess& access, Type type, int lanes) {
  const auto& [pointer, position, count, stride] = access;
  Builder& builder = *pointer.builder;
  if (lanes == 1) return builder.access(Op::Load, number(type), pointer, position);
  if (bytes_of(type) == 4) {
    if (stride == 1 && count == lanes)
      return builder.access(Op::Load, number(type, lanes), pointer, position);
    Values rest{builder.index(count)};
    if (stride != 1) rest.push_back(builder.index(stride));
    return builder.access(stride == 1 ? Op::LoadFirst : Op::LoadStrided, number(type, lanes), pointer,
                          position, rest);
  }
  Value wide;
  if (stride == 1) {
    wide =
        builder.access(Op::LoadNarrow, number(Type::Int32, lanes), pointer, position, {builder.index(count)});
  } else {
    Values elements;
    for (int lane = 0; lane < lanes; ++lane) {
      elements.push_back(as(builder.load(pointer, position + stride * min(lane, count - 1)), Type::Int32));
    }
    wide = builder.add(Op::Pack, number(Type::Int32, lanes), elements);
  }
  return type == Type::Bool ? as(wide, type) : wide;
}

void store_lanes(const LaneAccess& access, Value x) {
  const auto& [pointer, position, count, stride] = access;
  Builder& builder = *pointer.builder;
  const Type type = pointer.type().element;
  if (x.lanes() == 1 || (bytes_of(type) == 4 && stride == 1)) {
    builder.store(pointer, position, x, count);
  } else if (bytes_of(type) == 4) {
    builder.access(Op::StoreStrided, {}, pointer, position, {x, builder.index(count), builder.index(stride)});
  } else if (stride == 1) {
    builder.access(Op::StoreNarrow, {}, pointer, position, {as(x, Type::Int32), builder.index(count)});
  } else {
    const Value wide = as(x, Type::Int32);
    for (int lane = 0; lane < count.value(); ++lane)
      builder.store(pointer, position + stride * lane, as(builder.extract(wide, lane), type));
  }
}

}  // namespace onnx2cpp::kernel
