#include "codegen/kernels/step_writer.h"

#include <algorithm>

#include "codegen/kernels/entry.h"
#include "codegen/kernels/launches.h"
#include "codegen/kernels/layer_names.h"

namespace onnx2cpp::kernel {

using ir::Buffer;

StepWriter::StepWriter(Workshop& workshop, Builder& builder)
    : workshop_(workshop),
      buffers_(workshop.variant.schedule.buffers),
      builder_(builder),
      context_(builder.parameter("context", const_pointer(Type::UInt8))),
      workspace_(builder.parameter("workspace", pointer(Type::UInt8))) {}

Value StepWriter::add_port(Buffer::Kind kind, int port, Type type) {
  return ports_[{kind, port}] = kind == Buffer::Kind::Input ? builder_.parameter("input", const_pointer(type))
                                                            : builder_.parameter("output", pointer(type));
}

void StepWriter::bind(const std::string& symbol, Value value) {
  builder_.bind(symbol, value);
  symbols_.emplace_back(symbol, value);
}

void StepWriter::write(const ir::Steps& steps, int64_t repeats) {
  const size_t outer_symbols = symbols_.size();
  for (const ir::Step& step : steps) {
    std::visit(ir::Overloaded{
                   [&](const ir::Stage& stage) { write_stage(stage, repeats); },
                   [&](const ir::CheckStep& check) { write_check(check); },
                   [&](const ir::IfStep& choice) {
                     builder_.branch(
                         holds(choice.condition), [&] { write(choice.branches[0], repeats); },
                         [&] { write(choice.branches[1], repeats); });
                   },
                   [&](const ir::LoopStep& loop) {
                     if (!loop.tasks) return write_loop(loop, repeats);
                     write_tasks(*loop.tasks, buffers_of(step),
                                 [&](StepWriter& task) { task.write_loop(loop, repeats); });
                   },
                   [&](const ir::BindStep& binding) {
                     const Value count = read(binding.source, Type::Int64);
                     require_within(count, binding.symbol.min(), binding.symbol.max(), Status::BadShape);
                     bind(binding.symbol.name(), builder_.convert(Op::Cast, count, Type::Index));
                   },
                   [&](const ir::CallStep& call) { write_call(call); },
               },
               step.action);
  }
  symbols_.resize(outer_symbols);
}

void StepWriter::write_check(const ir::CheckStep& check) {
  Module& module = workshop_.program.module;
  const auto* flag = std::get_if<ir::Location>(&check.condition);
  if (!on_gpu() || module.launches.waits || flag == nullptr)
    return fail_if(~holds(check.condition), check.failure);
  const Value status = builder_.access(Op::Offset, pointer(Type::Int32), workspace_,
                                       workshop_.variant.schedule.workspace_bytes);
  launch_check(module, context_, point_at({flag->buffer, flag->address.offset()}, const_pointer(Type::UInt8)),
               status, check.failure);
}

void StepWriter::write_loop(const ir::LoopStep& loop, int64_t repeats) {
  const bool is_chain = loop.tiles_rows && !in_chain_;
  if (!is_chain && !loop.condition) repeats = (loop.trips.max() * Dim(repeats)).value();
  const Value zero = builder_.index(0);
  in_chain_ |= is_chain;
  builder_.loop(is_chain          ? "tile"
                : loop.tiles_rows ? "strip"
                                  : "step",
                zero, builder_.index(loop.trips), 1, [&](Value counter) {
                  if (loop.condition)
                    builder_.branch(~holds(*loop.condition), [&] { builder_.add(Op::Break, {}, {}); });
                  bind(loop.counter, counter);
                  write(loop.body, repeats);
                  symbols_.pop_back();
                });
  in_chain_ &= !is_chain;
}

void StepWriter::write_call(const ir::CallStep& call) {
  Values arguments{context_field(context_, ContextField::User, pointer(Type::UInt8))};
  const auto pass = [&](const ir::Location& location, ValueType (*pointer_to)(Type)) {
    arguments.push_back(
        point_at({location.buffer, location.address.offset()}, pointer_to(buffers_[location.buffer].type)));
  };
  for (const ir::Location& input : call.inputs) pass(input, const_pointer);
  for (const ir::Location& output : call.outputs) pass(output, pointer);
  const size_t pointers = arguments.size();
  for (const Dim& extent : call.extents)
    arguments.push_back(builder_.convert(Op::Cast, builder_.index(extent), Type::Int64));

  std::vector<Function>& functions = workshop_.program.module.functions;
  if (std::ranges::count(functions, call.function, &Function::name) == 0) {
    Builder declaration(call.function, Function::Role::External, number(Type::Int32));
    for (size_t i = 0; i < arguments.size(); ++i)
      declaration.parameter(i < pointers ? "memory" : "extent", arguments[i].type());
    functions.push_back(declaration.finish());
  }
  const Value status = builder_.call(call.function, number(Type::Int32), arguments);
  builder_.branch(~equal(status, 0), [&] { builder_.add(Op::Return, {}, {status}); });
}

void StepWriter::write_stage(const ir::Stage& stage, int64_t repeats) {
  Program& program = workshop_.program;
  StageFacts facts(stage, buffers_, workshop_.variant.target);
  facts.weights_are_cold = workshop_.weights_are_cold;
  facts.favors_size = workshop_.options.favors_size;
  StageKernel kernel =
      generate_kernel(facts, kernel_name(facts, length(program.layers), workshop_.options.name),
                      task_ ? 1 : workshop_.options.threads);

  const auto [known, is_new] =
      workshop_.names_by_code.try_emplace(code_to_string(kernel.function), kernel.function.name);
  const std::string name = known->second;
  if (is_new) {
    kernel.function.comment = {describe_origins(stage),
                               fmt::format("{}: {}", facts.kind(), stage.description)};
    std::erase(kernel.function.comment, "");
    program.module.functions.push_back(kernel.function);
  } else if (!stage.origins.empty()) {
    builder_.comment(describe_origins(stage));
  }
  call_hook(length(program.layers));
  if (kernel.tasks > 1) {
    write_tasks(kernel.tasks, ir::buffers_of({stage}),
                [&](StepWriter& task) { task.call_kernel(name, kernel); });
  } else {
    call_kernel(name, kernel);
  }
  program.layers.push_back({name, std::string(facts.kind()), stage.description, stage.origins,
                            stage.multiply_adds() * repeats, bytes_moved(facts) * repeats,
                            workshop_.variant.target.name});
}

void StepWriter::call_kernel(const std::string& name, const StageKernel& kernel) {
  Values arguments;
  for (size_t i = 0; i < kernel.arguments.size(); ++i) {
    const ValueType type = kernel.function[kernel.function.parameters[i]].type;
    arguments.push_back(
        std::visit(ir::Overloaded{[&](const PointerArgument& argument) { return point_at(argument, type); },
                                  [&](const Dim& dim) { return builder_.index(dim); }},
                   kernel.arguments[i]));
  }
  if (on_gpu()) return launch(workshop_.program.module, context_, name, kernel.work_items, arguments);
  const auto call = [&] { builder_.call(name, {}, arguments); };
  if (!kernel.row_count || kernel.row_count->min() > 0) return call();
  builder_.branch(builder_.index(*kernel.row_count) > 0, call);
}

void StepWriter::write_tasks(int tasks, const std::vector<int>& buffers,
                             const std::function<void(StepWriter&)>& body) {
  Builder builder(fmt::format("{}_task{}", workshop_.options.name, workshop_.program.layers.size()),
                  Function::Role::Driver);
  StepWriter task(workshop_, builder);
  Instruction call{
      .op = Op::Parallel,
      .operands = {context_.id, builder_.literal(number(Type::Int32), tasks).id, context_.id, workspace_.id},
      .name = builder.function().name};
  for (const int id : buffers) {
    const Buffer& buffer = buffers_[id];
    const auto port = ports_.find({buffer.kind, buffer.port});
    if (port == ports_.end()) continue;
    task.add_port(buffer.kind, buffer.port, port->second.type().element);
    call.operands.push_back(port->second.id);
  }
  for (const auto& [symbol, value] : symbols_) {
    task.bind(symbol, builder.parameter(symbol, number(Type::Index)));
    call.operands.push_back(value.id);
  }
  task.task_ = builder.convert(Op::Cast, builder.parameter("task", number(Type::Int32)), Type::Index);
  task.bind(ir::kTask, task.task_);
  body(task);
  workshop_.program.module.functions.push_back(builder.finish());
  workshop_.program.module.functions.back().comment = {
      fmt::format("One of {} tasks that may run at the same time.", tasks)};
  builder_.add(std::move(call));
}

Value StepWriter::point_at(const PointerArgument& argument, ValueType type) {
  const Buffer& buffer = buffers_[argument.buffer];
  Dim offset = argument.base * bytes_of(buffer.type) + buffer.offset;
  if (buffer.copies > 1) offset += Dim::symbol(ir::kTask, 0, buffer.copies - 1) * buffer.aligned_bytes();
  Value start;
  switch (buffer.kind) {
    case Buffer::Kind::Input:
    case Buffer::Kind::Output: start = ports_.at({buffer.kind, buffer.port}); break;
    case Buffer::Kind::Workspace: start = workspace_; break;
    case Buffer::Kind::State:
      start = context_field(context_, ContextField::State, pointer(Type::UInt8));
      break;
    case Buffer::Kind::Constant:
      start = workshop_.options.weights_in_file || on_gpu()
                  ? context_field(context_, ContextField::Weights, const_pointer(Type::UInt8))
                  : builder_.add({.op = Op::Global,
                                  .type = const_pointer(Type::UInt8),
                                  .name = workshop_.program.module.weights_symbol()});
      offset += workshop_.weights.add(argument.packed ? *argument.packed : buffer.values);
      break;
  }
  if (offset == 0 && start.type().element == type.element) return start;
  return builder_.access(Op::Offset, type, start, offset);
}

Value StepWriter::read(const ir::Location& scalar, Type type) {
  // What is loaded through a constant pointer counts as never changing.
  const Buffer::Kind kind = buffers_[scalar.buffer].kind;
  const bool is_fixed = kind == Buffer::Kind::Input || kind == Buffer::Kind::Constant;
  const Value address =
      point_at({scalar.buffer, scalar.address.offset()}, is_fixed ? const_pointer(type) : pointer(type));
  return on_gpu() ? read_device(context_, address) : builder_.load(address, 0);
}

Value StepWriter::holds(const ir::Condition& condition) {
  const auto* dim = std::get_if<Dim>(&condition);
  const Value number =
      dim != nullptr ? builder_.index(*dim) : read(std::get<ir::Location>(condition), Type::UInt8);
  return builder_.convert(Op::Cast, number, Type::Bool);
}

void StepWriter::call_hook(int layer) {
  if (!workshop_.options.profile) return;
  const Value hook = context_field(context_, ContextField::Profile, const_pointer(Type::UInt8));
  const Value user = context_field(context_, ContextField::User, pointer(Type::UInt8));
  const Value is_set = ~is_null(hook);
  builder_.branch(task_ ? is_set & equal(task_, 0) : is_set, [&] {
    if (on_gpu()) wait_for_device(context_);
    builder_.add(Op::CallHook, {}, {hook, user, builder_.literal(number(Type::Int32), layer)});
  });
}

}  // namespace onnx2cpp::kernel
