#include "codegen/kernels/entry.h"

namespace onnx2cpp::kernel {
namespace {

Value address_of(Value pointer) { return pointer.builder->add(Op::Address, number(Type::Index), {pointer}); }

Value aligned_field(Value context, ContextField field, ValueType type, Status failure) {
  const Value memory = context_field(context, field, type);
  fail_if(is_null(memory), failure);
  fail_if(~equal(address_of(memory) & (kAlignment - 1), 0), failure);
  return memory;
}

/// The value of the dimension's symbol.
Value checked_symbol(Value given, const ir::RunTimeDim& dim) {
  Builder& builder = *given.builder;
  require_within(given, dim.value.min(), dim.value.max(), Status::BadDimension);
  Value symbol = builder.convert(Op::Cast, given, Type::Index);
  if (dim.value.constant_term() != 0) symbol = symbol - builder.index(dim.value.constant_term());
  if (dim.step() == 1) return symbol;
  const Value step = builder.index(dim.step());
  fail_if(~equal(builder.compute(Op::Rem, {symbol, step}), 0), Status::BadDimension);
  return symbol / step;
}

void call_best(Builder& builder, std::span<const Function> drivers, const Values& arguments) {
  for (const Function& driver : drivers) {
    const auto call = [&] {
      builder.add(Op::Return, {}, {builder.call(driver.name, driver.result, arguments)});
    };
    const Value supported =
        builder.add({.op = Op::CpuSupported, .type = number(Type::Bool), .name = driver.target});
    if (&driver == &drivers.back()) {
      fail_if(~supported, Status::UnsupportedCpu);
      call();
    } else {
      builder.branch(supported, call);
    }
  }
}

}  // namespace

void return_status(Builder& builder, Status status) {
  builder.add(Op::Return, {}, {builder.literal(number(Type::Int32), static_cast<int>(status))});
}

void fail_if(Value condition, Status status) {
  condition.builder->branch(condition, [&] { return_status(*condition.builder, status); });
}

Value is_null(Value pointer) { return equal(address_of(pointer), 0); }

void require_within(Value number, int64_t least, int64_t most, Status status) {
  const auto bound = [&](int64_t value) {
    return number.builder->literal(Scalar::from_int(number.type().element, value));
  };
  if (least == most) {
    fail_if(~equal(number, bound(least)), status);
    return;
  }
  const Value too_small = number < bound(least);
  fail_if(too_small | (number > bound(most)), status);
}

Value context_field(Value context, ContextField field, ValueType type) {
  return context.builder->add(Op::LoadPointer, type, {context}, static_cast<int64_t>(field));
}

Function generate_entry(const ir::Signature& signature, std::span<const Function> drivers,
                        const ContextNeeds& needs, const std::string& model_name) {
  Builder builder(model_name + "_invoke", Function::Role::Entry, number(Type::Int32));
  const Value context = builder.parameter("context", const_pointer(Type::UInt8));
  const Value inputs = builder.parameter("inputs", const_pointer(Type::UInt8));
  const Value outputs = builder.parameter("outputs", const_pointer(Type::UInt8));
  const Value dims = builder.parameter("dims", pointer(Type::Int64));

  fail_if(is_null(context), Status::BadWorkspace);
  const ValueType bytes = pointer(Type::UInt8);
  Values arguments{context, needs.workspace
                                ? aligned_field(context, ContextField::Workspace, bytes, Status::BadWorkspace)
                                : context_field(context, ContextField::Workspace, bytes)};
  if (needs.state) aligned_field(context, ContextField::State, bytes, Status::BadState);
  if (needs.weights) {
    const Value header =
        aligned_field(context, ContextField::Weights, const_pointer(Type::Int64), Status::BadWeights);
    for (int i = 0; i < length(*needs.weights); ++i) {
      require_within(builder.load(header, i), (*needs.weights)[i], (*needs.weights)[i], Status::BadWeights);
    }
  }

  const Function& driver = drivers.front();
  for (const auto& [array, count] :
       {std::pair(inputs, length(signature.inputs)), std::pair(outputs, length(signature.outputs))}) {
    for (int i = 0; i < count; ++i) {
      arguments.push_back(
          builder.add(Op::LoadPointer, driver[driver.parameters[arguments.size()]].type, {array}, i));
    }
  }
  arguments.push_back(dims);
  if (!signature.dims.empty()) fail_if(is_null(dims), Status::BadDimension);
  for (int i = 0; i < length(signature.dims); ++i) {
    if (signature.dims[i].from_caller)
      arguments.push_back(checked_symbol(builder.load(dims, i), signature.dims[i]));
  }
  call_best(builder, drivers, arguments);
  return builder.finish();
}

}  // namespace onnx2cpp::kernel
