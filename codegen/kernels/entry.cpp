#include "codegen/kernels/entry.h"

#include "codegen/ir/builder.h"

namespace onnx2cpp::kernel {

Function generate_entry(const ir::Signature& signature, const Function& driver, bool uses_workspace,
                        const ProgramOptions& options) {
  Builder builder(options.name + "_invoke", Function::Role::Entry, number(Type::Int32));
  const Value context = builder.parameter("context", const_pointer(Type::UInt8));
  const Value inputs = builder.parameter("inputs", const_pointer(Type::UInt8));
  const Value outputs = builder.parameter("outputs", const_pointer(Type::UInt8));
  const Value dims = builder.parameter("dims", pointer(Type::Int64));

  const auto fail_if = [&](Value condition, Status status) {
    builder.branch(condition, [&] {
      builder.add(Op::Return, {}, {builder.literal(number(Type::Int32), static_cast<int>(status))});
    });
  };
  const auto address = [&](Value of) { return builder.add(Op::Address, number(Type::Index), {of}); };
  const auto int64 = [&](int64_t value) { return builder.literal(Scalar::from_int(Type::Int64, value)); };
  Values arguments;
  const auto pass_pointer = [&](Value array, auto position) {
    const ValueType type = driver[driver.parameters[arguments.size()]].type;
    return arguments.emplace_back(
        builder.add(Op::LoadPointer, type, {array}, static_cast<int64_t>(position)));
  };

  fail_if(equal(address(context), 0), Status::BadWorkspace);
  const Value workspace = address(pass_pointer(context, ContextField::Workspace));
  if (uses_workspace) {
    fail_if(equal(workspace, 0), Status::BadWorkspace);
    fail_if(~equal(workspace & (kAlignment - 1), 0), Status::BadWorkspace);
  }
  fail_if(~builder.add(Op::CpuSupported, number(Type::Bool), {}), Status::UnsupportedCpu);
  for (size_t i = 0; i < signature.inputs.size(); ++i) pass_pointer(inputs, i);
  for (size_t i = 0; i < signature.outputs.size(); ++i) pass_pointer(outputs, i);

  if (!signature.dims.empty()) fail_if(equal(address(dims), 0), Status::BadDimension);
  for (int i = 0; i < length(signature.dims); ++i) {
    const ir::RunTimeDim& dim = signature.dims[i];
    if (!dim.from_caller) continue;
    const Value given = builder.load(dims, i);
    const Value too_small = given < int64(dim.value.min());
    fail_if(too_small | (given > int64(dim.value.max())), Status::BadDimension);
    Value symbol = builder.convert(Op::Cast, given, Type::Index);
    if (dim.value.constant_term() != 0) symbol = symbol - builder.index(dim.value.constant_term());
    if (dim.step() != 1) {
      const Value step = builder.index(dim.step());
      fail_if(~equal(builder.compute(Op::Rem, {symbol, step}), 0), Status::BadDimension);
      symbol = symbol / step;
    }
    builder.bind(dim.symbol(), symbol);
    arguments.push_back(symbol);
  }
  if (options.profile) {
    pass_pointer(context, ContextField::Profile);
    pass_pointer(context, ContextField::User);
  }

  const Value status = builder.call(driver.name, driver.result, arguments);
  for (int i = 0; i < length(signature.dims); ++i) {
    const ir::RunTimeDim& dim = signature.dims[i];
    if (!dim.from_caller)
      builder.store(dims, i, builder.convert(Op::Cast, builder.index(dim.value), Type::Int64));
  }
  builder.add(Op::Return, {}, {status});
  return builder.finish();
}

}  // namespace onnx2cpp::kernel
