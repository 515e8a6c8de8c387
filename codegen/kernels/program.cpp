#include "codegen/kernels/program.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_map>

#include "codegen/ir/builder.h"
#include "codegen/kernels/entry.h"
#include "codegen/kernels/stage_kernel.h"
#include "codegen/kernels/weights.h"

namespace onnx2cpp::kernel {
namespace {

/// The letters and digits at the end of `text`, where exporters put what is particular, joined by
/// underscores.
std::string identifier_part(std::string_view text) {
  constexpr size_t kLongest = 40;
  std::string part;
  for (const char c : text.substr(text.size() - std::min(text.size(), kLongest))) {
    if ((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9')) {
      part += c;
    } else if (!part.empty() && part.back() != '_') {
      part += '_';
    }
  }
  if (part.ends_with('_')) part.pop_back();
  return part;
}

std::string describe_origins(const ir::Stage& stage) {
  constexpr int kMostNamed = 8;
  std::vector<std::string> names;
  for (const auto& origin : stage.origins) {
    if (length(names) == kMostNamed) {
      names.emplace_back("...");
      break;
    }
    names.push_back(names.empty() && !origin->name.empty()
                        ? fmt::format("{} \"{}\"", origin->op_type, origin->name)
                        : origin->op_type);
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

/// Writes the function that runs the schedule, and the kernels that it calls.
class DriverWriter {
 public:
  DriverWriter(const ir::Schedule& schedule, const ir::Signature& signature, const Target& target,
               const ProgramOptions& options)
      : schedule_(schedule),
        signature_(signature),
        target_(target),
        options_(options),
        builder_(options.name + "_run_layers", Function::Role::Driver, number(Type::Int32)) {
    program_.module.name = options.name;
    workspace_ = builder_.parameter("workspace", pointer(Type::UInt8));
    for (const ir::Port& port : signature.inputs)
      inputs_.push_back(builder_.parameter("input", const_pointer(ir::storage_type(port.type))));
    for (const ir::Port& port : signature.outputs)
      outputs_.push_back(builder_.parameter("output", pointer(ir::storage_type(port.type))));
    for (const ir::RunTimeDim& dim : signature.dims) {
      if (dim.from_caller) builder_.bind(dim.symbol(), builder_.parameter(dim.symbol(), number(Type::Index)));
    }
    if (options.profile) {
      hook_ = builder_.parameter("profile", const_pointer(Type::UInt8));
      hook_user_ = builder_.parameter("user", pointer(Type::UInt8));
    }
  }

  Program run() {
    write(schedule_.steps, 1);
    call_hook(-1);
    give_status(Status::Ok);
    Function driver = builder_.finish();
    driver.comment = {
        "Runs the layers in order. Each tensor has a fixed place in the workspace or the weights."};
    Function entry = generate_entry(signature_, driver, schedule_.workspace_bytes > 0, options_);
    program_.module.functions.push_back(std::move(driver));
    program_.module.functions.push_back(std::move(entry));
    program_.module.weights = weights_.take();
    return std::move(program_);
  }

 private:
  void write(const ir::Steps& steps, int64_t repeats) {
    for (const ir::Step& step : steps) {
      std::visit(ir::Overloaded{
                     [&](const ir::Stage& stage) { write_stage(stage, repeats); },
                     [&](const ir::CheckStep& check) {
                       builder_.branch(~holds(check.condition), [&] { give_status(check.failure); });
                     },
                     [&](const ir::IfStep& choice) {
                       builder_.branch(
                           holds(choice.condition), [&] { write(choice.branches[0], repeats); },
                           [&] { write(choice.branches[1], repeats); });
                     },
                     [&](const ir::LoopStep& loop) {
                       const Value zero = builder_.index(0);
                       builder_.loop(loop.tiles_rows ? "tile" : "step", zero, builder_.index(loop.trips), 1,
                                     [&](Value counter) {
                                       builder_.bind(loop.counter, counter);
                                       write(loop.body,
                                             loop.tiles_rows ? repeats : repeats * loop.trips.max());
                                     });
                     },
                 },
                 step.action);
    }
  }

  void write_stage(const ir::Stage& stage, int64_t repeats) {
    const StageFacts facts(stage, schedule_.buffers, target_);
    StageKernel kernel = generate_kernel(facts, kernel_name(facts));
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
                               stage.multiply_adds() * repeats, bytes_moved(facts) * repeats});
  }

  std::string kernel_name(const StageFacts& facts) const {
    const auto& origins = facts.stage.origins;
    std::string part = origins.empty() ? "" : identifier_part(origins[0]->name);
    if (part.empty()) part = identifier_part(origins.empty() ? facts.kind() : origins[0]->op_type);
    const std::string name = fmt::format("layer{}_{}", program_.layers.size(), part);
    // Names that start with the model's own belong to its header.
    return name.starts_with(options_.name + "_") ? "k" + name : name;
  }

  static int64_t bytes_moved(const StageFacts& facts) {
    const ir::Stage& stage = facts.stage;
    const auto bytes_of_access = [&](const ir::Location& location, const auto& varies) {
      const ir::Buffer& buffer = facts.buffers[location.buffer];
      Dim elements = 1;
      for (int axis = 0; axis < stage.rank(); ++axis) elements *= varies(axis) ? stage.space[axis] : 1;
      return std::min(elements.max(), buffer.size.max()) * bytes_of(buffer.type);
    };
    int64_t total = bytes_of_access(stage.output, [&](int axis) { return axis < stage.output_rank; });
    for (int i = 0; i < length(stage.formula); ++i) {
      if (stage.formula[i].kind != ir::Expression::Kind::Load) continue;
      total += bytes_of_access(stage.formula[i].location, [&](int axis) { return facts.varies(i, axis); });
    }
    return total;
  }

  Value point_at(const PointerArgument& argument, ValueType type) {
    const ir::Buffer& buffer = schedule_.buffers[argument.buffer];
    Dim offset = argument.base * bytes_of(buffer.type);
    Value start;
    switch (buffer.kind) {
      case ir::Buffer::Kind::Input: start = inputs_[buffer.port]; break;
      case ir::Buffer::Kind::Output: start = outputs_[buffer.port]; break;
      case ir::Buffer::Kind::Workspace:
        start = workspace_;
        offset += buffer.offset;
        break;
      case ir::Buffer::Kind::Constant:
        start = builder_.add(
            {.op = Op::Global, .type = const_pointer(Type::UInt8), .name = program_.module.weights_symbol()});
        offset += weights_.add(argument.packed ? *argument.packed : buffer.values);
        break;
    }
    if (offset == 0 && start.type().element == type.element) return start;
    return builder_.access(Op::Offset, type, start, offset);
  }

  Value holds(const ir::Condition& condition) {
    if (const auto* dim = std::get_if<Dim>(&condition))
      return builder_.convert(Op::Cast, builder_.index(*dim), Type::Bool);
    const auto& flag = std::get<ir::Location>(condition);
    // As a byte, and through a writable pointer, so that neither the builder nor C++ reuses an older value.
    const bool changes = schedule_.buffers[flag.buffer].kind == ir::Buffer::Kind::Workspace ||
                         schedule_.buffers[flag.buffer].kind == ir::Buffer::Kind::Output;
    const Value byte = point_at({flag.buffer, flag.address.offset()},
                                changes ? pointer(Type::UInt8) : const_pointer(Type::UInt8));
    return builder_.convert(Op::Cast, builder_.load(byte, 0), Type::Bool);
  }

  void give_status(Status status) {
    builder_.add(Op::Return, {}, {builder_.literal(number(Type::Int32), static_cast<int>(status))});
  }

  void call_hook(int layer) {
    if (!hook_) return;
    builder_.branch(~equal(builder_.add(Op::Address, number(Type::Index), {hook_}), 0), [&] {
      builder_.add(Op::CallHook, {}, {hook_, hook_user_, builder_.literal(number(Type::Int32), layer)});
    });
  }

  const ir::Schedule& schedule_;
  const ir::Signature& signature_;
  const Target& target_;
  const ProgramOptions& options_;
  Builder builder_;
  Program program_;
  WeightPool weights_;
  std::unordered_map<std::string, std::string> names_by_code_;
  Value workspace_, hook_, hook_user_;
  Values inputs_, outputs_;
};

}  // namespace

Program generate_program(const ir::Schedule& schedule, const ir::Signature& signature, const Target& target,
                         const ProgramOptions& options) {
  return DriverWriter(schedule, signature, target, options).run();
}

}  // namespace onnx2cpp::kernel
