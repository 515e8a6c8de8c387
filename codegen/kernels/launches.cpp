#include "codegen/kernels/launches.h"

#include <algorithm>
#include <utility>

#include "codegen/kernels/gpu_kernels.h"

namespace onnx2cpp::kernel {
namespace {

Function check_kernel(const std::string& name) {
  Builder builder(name, Function::Role::Kernel);
  const Value flag = builder.parameter("flag", const_pointer(Type::UInt8));
  const Value status = builder.parameter("status", pointer(Type::Int32));
  const Value failure = builder.parameter("failure", number(Type::Index));
  builder.branch(equal(work_item(builder, InLaunch), 0), [&] {
    const Value fails = equal(builder.load(flag, 0), 0);
    builder.branch(fails & equal(builder.load(status, 0), 0),
                   [&] { builder.store(status, 0, builder.convert(Op::Cast, failure, Type::Int32)); });
  });
  Function function = builder.finish();
  function.comment = {"Keeps the first failure, for the host to read once it has waited."};
  return function;
}

}  // namespace

bool waits_for_device(const ir::Steps& steps) {
  return std::ranges::any_of(steps, [](const ir::Step& step) {
    if (const auto* choice = std::get_if<ir::IfStep>(&step.action)) {
      return std::holds_alternative<ir::Location>(choice->condition) ||
             std::ranges::any_of(choice->branches, waits_for_device);
    }
    if (const auto* loop = std::get_if<ir::LoopStep>(&step.action))
      return loop->condition || waits_for_device(loop->body);
    return std::holds_alternative<ir::BindStep>(step.action);
  });
}

void launch(Module& module, Value context, const std::string& kernel, const Dim& items, Values arguments) {
  constexpr int64_t kRoomForLastGroup = 1024;
  if (items.max() > INT32_MAX - kRoomForLastGroup)
    fail("{} needs {} work-items, and a GPU's kernels count only to 2^31", kernel, items.max());
  Builder& builder = *context.builder;
  builder.comment(kernel);
  arguments.insert(arguments.begin(),
                   {context, builder.index(length(module.launches.sites)), builder.index(items)});
  module.launches.sites.push_back(kernel);
  builder.call("onnx2cpp_launch", {}, arguments);
}

void launch_check(Module& module, Value context, Value flag, Value status, Status failure) {
  const std::string name = "check_condition";
  if (!std::exchange(module.launches.defers_checks, true)) module.functions.push_back(check_kernel(name));
  launch(module, context, name, 1, {flag, status, context.builder->index(static_cast<int64_t>(failure))});
}

Value read_device(Value context, Value address) {
  return context.builder->call("onnx2cpp_read", number(address.type().element), {context, address});
}

void wait_for_device(Value context) { context.builder->call("onnx2cpp_wait", {}, {context}); }

Value host_state_extents(Value context) {
  return context.builder->call("onnx2cpp_state_extents", pointer(Type::Int64), {context});
}

}  // namespace onnx2cpp::kernel
