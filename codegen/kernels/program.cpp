#include "codegen/kernels/program.h"

#include <algorithm>
#include <limits>
#include <unordered_map>

#include "codegen/kernels/entry.h"
#include "codegen/kernels/layer_names.h"
#include "codegen/kernels/stage_kernel.h"

namespace onnx2cpp::kernel {
namespace {

using ir::Buffer;
using Source = ir::HiddenDim::Source;

/// Writes the function that runs one variant's schedule, and adds the kernels that it calls to the program.
class DriverWriter {
 public:
  DriverWriter(const Variant& variant, const ir::Signature& signature, const ProgramOptions& options,
               std::string name, Program& program, WeightPool& weights)
      : schedule_(variant.schedule),
        signature_(signature),
        target_(variant.target),
        options_(options),
        builder_(std::move(name), Function::Role::Driver, number(Type::Int32)),
        program_(program),
        weights_(weights),
        state_bytes_(schedule_.state_bytes) {
    context_ = builder_.parameter("context", const_pointer(Type::UInt8));
    workspace_ = builder_.parameter("workspace", pointer(Type::UInt8));
    for (const ir::Port& port : signature.inputs)
      inputs_.push_back(builder_.parameter("input", const_pointer(ir::storage_type(port.type))));
    for (const ir::Port& port : signature.outputs)
      outputs_.push_back(builder_.parameter("output", pointer(ir::storage_type(port.type))));
    dims_ = builder_.parameter("dims", pointer(Type::Int64));
    for (const ir::RunTimeDim& dim : signature.dims) {
      if (dim.from_caller) builder_.bind(dim.symbol(), builder_.parameter(dim.symbol(), number(Type::Index)));
    }
  }

  Function run() {
    for (const ir::HiddenDim& dim : signature_.hidden_dims)
      builder_.bind(dim.symbol.name(), hidden_value(dim));
    write(schedule_.steps, 1);
    call_hook(-1);
    store_extents();
    return_status(builder_, Status::Ok);
    Function driver = builder_.finish();
    driver.comment = {
        "Runs the layers in order. Each tensor has a fixed place in the workspace or the weights."};
    program_.workspace_bytes = std::max(program_.workspace_bytes, schedule_.workspace_bytes);
    program_.state_bytes = std::max(program_.state_bytes, state_bytes_);
    return driver;
  }

 private:
  Value as_index(Value x) { return builder_.convert(Op::Cast, x, Type::Index); }
  Value as_int64(const Dim& dim) { return builder_.convert(Op::Cast, builder_.index(dim), Type::Int64); }

  /// A state's extents follow its tensors, each as its excess over the least, so that zero is a reset.
  Value state_extents() { return context_field(context_, ContextField::State, pointer(Type::Int64)); }

  Value hidden_value(const ir::HiddenDim& dim) {
    if (dim.source == Source::Presence) return as_index(~is_null(inputs_[dim.input]));
    if (dim.source == Source::Seed) {
      const Value word = context_field(context_, ContextField::Seed, const_pointer(Type::UInt8));
      return builder_.add(Op::Address, number(Type::Index), {word}) & std::numeric_limits<int32_t>::max();
    }
    const Value excess = builder_.load(state_extents(), state_bytes_ / bytes_of(Type::Int64));
    state_bytes_ += bytes_of(Type::Int64);
    require_within(excess, 0, dim.symbol.max() - dim.symbol.min(), Status::BadState);
    return as_index(excess) + builder_.index(dim.symbol.min());
  }

  void store_extents() {
    for (int i = 0; i < length(signature_.dims); ++i) {
      if (!signature_.dims[i].from_caller) builder_.store(dims_, i, as_int64(signature_.dims[i].value));
    }
    int64_t slot = schedule_.state_bytes / bytes_of(Type::Int64);
    for (const ir::HiddenDim& dim : signature_.hidden_dims) {
      if (dim.source == Source::State)
        builder_.store(state_extents(), slot++, as_int64(dim.next - dim.symbol.min()));
    }
  }

  void write(const ir::Steps& steps, int64_t repeats) {
    for (const ir::Step& step : steps) {
      std::visit(ir::Overloaded{
                     [&](const ir::Stage& stage) { write_stage(stage, repeats); },
                     [&](const ir::CheckStep& check) { fail_if(~holds(check.condition), check.failure); },
                     [&](const ir::IfStep& choice) {
                       builder_.branch(
                           holds(choice.condition), [&] { write(choice.branches[0], repeats); },
                           [&] { write(choice.branches[1], repeats); });
                     },
                     [&](const ir::LoopStep& loop) { write_loop(loop, repeats); },
                     [&](const ir::BindStep& bind) {
                       const Value count = read(bind.source, Type::Int64);
                       require_within(count, bind.symbol.min(), bind.symbol.max(), Status::BadShape);
                       builder_.bind(bind.symbol.name(), as_index(count));
                     },
                     [&](const ir::CallStep& call) { write_call(call); },
                 },
                 step.action);
    }
  }

  void write_loop(const ir::LoopStep& loop, int64_t repeats) {
    if (!loop.tiles_rows && !loop.condition) repeats = (loop.trips.max() * Dim(repeats)).value();
    const Value zero = builder_.index(0);
    builder_.loop(loop.tiles_rows ? "tile" : "step", zero, builder_.index(loop.trips), 1, [&](Value counter) {
      if (loop.condition) builder_.branch(~holds(*loop.condition), [&] { builder_.add(Op::Break, {}, {}); });
      builder_.bind(loop.counter, counter);
      write(loop.body, repeats);
    });
  }

  void write_call(const ir::CallStep& call) {
    Values arguments{context_field(context_, ContextField::User, pointer(Type::UInt8))};
    const auto pass = [&](const ir::Location& location, ValueType (*pointer_to)(Type)) {
      arguments.push_back(point_at({location.buffer, location.address.offset()},
                                   pointer_to(schedule_.buffers[location.buffer].type)));
    };
    for (const ir::Location& input : call.inputs) pass(input, const_pointer);
    for (const ir::Location& output : call.outputs) pass(output, pointer);
    const size_t pointers = arguments.size();
    for (const Dim& extent : call.extents) arguments.push_back(as_int64(extent));

    std::vector<Function>& functions = program_.module.functions;
    if (std::ranges::count(functions, call.function, &Function::name) == 0) {
      Builder declaration(call.function, Function::Role::External, number(Type::Int32));
      for (size_t i = 0; i < arguments.size(); ++i)
        declaration.parameter(i < pointers ? "memory" : "extent", arguments[i].type());
      functions.push_back(declaration.finish());
    }
    const Value status = builder_.call(call.function, number(Type::Int32), arguments);
    builder_.branch(~equal(status, 0), [&] { builder_.add(Op::Return, {}, {status}); });
  }

  void write_stage(const ir::Stage& stage, int64_t repeats) {
    const StageFacts facts(stage, schedule_.buffers, target_);
    StageKernel kernel = generate_kernel(facts, kernel_name(facts, length(program_.layers), options_.name));
    Values arguments;
    for (size_t i = 0; i < kernel.arguments.size(); ++i) {
      const ValueType type = kernel.function[kernel.function.parameters[i]].type;
      arguments.push_back(
          std::visit(ir::Overloaded{[&](const PointerArgument& argument) { return point_at(argument, type); },
                                    [&](const Dim& dim) { return builder_.index(dim); }},
                     kernel.arguments[i]));
    }

    const auto [known, is_new] =
        names_by_code_.try_emplace(code_to_string(kernel.function), kernel.function.name);
    if (is_new) {
      kernel.function.comment = {describe_origins(stage),
                                 fmt::format("{}: {}", facts.kind(), stage.description)};
      std::erase(kernel.function.comment, "");
      program_.module.functions.push_back(std::move(kernel.function));
    } else if (!stage.origins.empty()) {
      builder_.comment(describe_origins(stage));
    }
    call_hook(length(program_.layers));
    builder_.call(known->second, {}, arguments);
    program_.layers.push_back({known->second, std::string(facts.kind()), stage.description, stage.origins,
                               stage.multiply_adds() * repeats, bytes_moved(facts) * repeats, target_.name});
  }

  Value point_at(const PointerArgument& argument, ValueType type) {
    const Buffer& buffer = schedule_.buffers[argument.buffer];
    Dim offset = argument.base * bytes_of(buffer.type) + buffer.offset;
    Value start;
    switch (buffer.kind) {
      case Buffer::Kind::Input: start = inputs_[buffer.port]; break;
      case Buffer::Kind::Output: start = outputs_[buffer.port]; break;
      case Buffer::Kind::Workspace: start = workspace_; break;
      case Buffer::Kind::State:
        start = context_field(context_, ContextField::State, pointer(Type::UInt8));
        break;
      case Buffer::Kind::Constant:
        start = options_.weights_in_file
                    ? context_field(context_, ContextField::Weights, const_pointer(Type::UInt8))
                    : builder_.add({.op = Op::Global,
                                    .type = const_pointer(Type::UInt8),
                                    .name = program_.module.weights_symbol()});
        offset += weights_.add(argument.packed ? *argument.packed : buffer.values);
        break;
    }
    if (offset == 0 && start.type().element == type.element) return start;
    return builder_.access(Op::Offset, type, start, offset);
  }

  Value read(const ir::Location& scalar, Type type) {
    // What is loaded through a constant pointer counts as never changing.
    const Buffer::Kind kind = schedule_.buffers[scalar.buffer].kind;
    const bool is_fixed = kind == Buffer::Kind::Input || kind == Buffer::Kind::Constant;
    return builder_.load(
        point_at({scalar.buffer, scalar.address.offset()}, is_fixed ? const_pointer(type) : pointer(type)),
        0);
  }

  Value holds(const ir::Condition& condition) {
    const auto* dim = std::get_if<Dim>(&condition);
    const Value number =
        dim != nullptr ? builder_.index(*dim) : read(std::get<ir::Location>(condition), Type::UInt8);
    return builder_.convert(Op::Cast, number, Type::Bool);
  }

  void call_hook(int layer) {
    if (!options_.profile) return;
    const Value hook = context_field(context_, ContextField::Profile, const_pointer(Type::UInt8));
    const Value user = context_field(context_, ContextField::User, pointer(Type::UInt8));
    builder_.branch(~is_null(hook), [&] {
      builder_.add(Op::CallHook, {}, {hook, user, builder_.literal(number(Type::Int32), layer)});
    });
  }

  const ir::Schedule& schedule_;
  const ir::Signature& signature_;
  const Target& target_;
  const ProgramOptions& options_;
  Builder builder_;
  Program& program_;
  WeightPool& weights_;
  int64_t state_bytes_;  ///< The tensors, and the extents that have been given a place so far.
  std::unordered_map<std::string, std::string> names_by_code_;
  Value context_, workspace_, dims_;
  Values inputs_, outputs_;
};

}  // namespace

Program generate_program(std::span<const Variant> variants, const ir::Signature& signature,
                         const ProgramOptions& options) {
  Program program{.module = {.name = options.name}};
  std::vector<Function>& functions = program.module.functions;
  WeightPool weights(options.weights_in_file);
  std::vector<Function> drivers;
  for (const Variant& variant : variants) {
    const std::string target = variants.size() > 1 ? variant.target.name : "";
    std::string name = options.name + "_run_layers" + (target.empty() ? "" : "_" + target);
    std::ranges::replace(name, '-', '_');
    const size_t earlier = functions.size();
    functions.push_back(DriverWriter(variant, signature, options, name, program, weights).run());
    for (Function& function : std::span(functions).subspan(earlier)) function.target = target;
    drivers.push_back(functions.back());
  }
  ContextNeeds needs{program.workspace_bytes > 0, program.state_bytes > 0};
  if (options.weights_in_file) needs.weights = weights.write_header();
  functions.push_back(generate_entry(signature, drivers, needs, options.name));
  program.module.weights = weights.take();
  return program;
}

}  // namespace onnx2cpp::kernel
