#include "codegen/kernels/program.h"

#include <algorithm>
#include <limits>

#include "codegen/kernels/entry.h"
#include "codegen/kernels/launches.h"
#include "codegen/kernels/step_writer.h"

namespace onnx2cpp::kernel {
namespace {

using ir::Buffer;
using Source = ir::HiddenDim::Source;

/// Writes the function that runs one variant's schedule.
class DriverWriter {
 public:
  DriverWriter(Workshop& workshop, const ir::Signature& signature, std::string name)
      : schedule_(workshop.variant.schedule),
        signature_(signature),
        builder_(std::move(name), Function::Role::Driver, number(Type::Int32)),
        steps_(workshop, builder_),
        program_(workshop.program),
        on_gpu_(workshop.variant.target.is_gpu()),
        context_(steps_.context()) {
    for (const ir::Port& port : signature.inputs)
      inputs_.push_back(steps_.add_port(Buffer::Kind::Input, length(inputs_), ir::storage_type(port.type)));
    for (int i = 0; i < length(signature.outputs); ++i)
      steps_.add_port(Buffer::Kind::Output, i, ir::storage_type(signature.outputs[i].type));
    dims_ = builder_.parameter("dims", pointer(Type::Int64));
    for (const ir::RunTimeDim& dim : signature.dims) {
      if (dim.from_caller) steps_.bind(dim.symbol(), builder_.parameter(dim.symbol(), number(Type::Index)));
    }
  }

  Function run() {
    for (const ir::HiddenDim& dim : signature_.hidden_dims) steps_.bind(dim.symbol.name(), hidden_value(dim));
    steps_.write(schedule_.steps, 1);
    steps_.call_hook(-1);
    store_extents();
    return_status(builder_, Status::Ok);
    Function driver = builder_.finish();
    driver.comment = {
        "Runs the layers in order. Each tensor has a fixed place in the workspace or the weights."};
    LaunchPlan& launches = program_.module.launches;
    launches.state_extents = extent_count_;
    program_.workspace_bytes = std::max(
        program_.workspace_bytes, schedule_.workspace_bytes + (launches.defers_checks ? kAlignment : 0));
    program_.state_bytes =
        std::max(program_.state_bytes, schedule_.state_bytes + extent_count_ * bytes_of(Type::Int64));
    return driver;
  }

 private:
  Value as_index(Value x) { return builder_.convert(Op::Cast, x, Type::Index); }
  Value as_int64(const Dim& dim) { return builder_.convert(Op::Cast, builder_.index(dim), Type::Int64); }

  /// A state's extents follow its tensors, each as its excess over the least, so that zero is a reset.
  Value state_extents() {
    return on_gpu_ ? host_state_extents(context_)
                   : context_field(context_, ContextField::State, pointer(Type::Int64));
  }
  int64_t first_slot() const { return on_gpu_ ? 0 : schedule_.state_bytes / bytes_of(Type::Int64); }

  Value hidden_value(const ir::HiddenDim& dim) {
    if (dim.source == Source::Presence) return as_index(~is_null(inputs_[dim.input]));
    if (dim.source == Source::Seed) {
      const Value word = context_field(context_, ContextField::Seed, const_pointer(Type::UInt8));
      return builder_.add(Op::Address, number(Type::Index), {word}) & std::numeric_limits<int32_t>::max();
    }
    const Value excess = builder_.load(state_extents(), first_slot() + extent_count_++);
    require_within(excess, 0, dim.symbol.max() - dim.symbol.min(), Status::BadState);
    return as_index(excess) + builder_.index(dim.symbol.min());
  }

  void store_extents() {
    for (int i = 0; i < length(signature_.dims); ++i) {
      if (!signature_.dims[i].from_caller) builder_.store(dims_, i, as_int64(signature_.dims[i].value));
    }
    int64_t slot = first_slot();
    for (const ir::HiddenDim& dim : signature_.hidden_dims) {
      if (dim.source == Source::State)
        builder_.store(state_extents(), slot++, as_int64(dim.next - dim.symbol.min()));
    }
  }

  const ir::Schedule& schedule_;
  const ir::Signature& signature_;
  Builder builder_;
  StepWriter steps_;
  Program& program_;
  bool on_gpu_;
  int extent_count_ = 0;  ///< The state's extents that have been given a place so far.
  Value context_, dims_;
  Values inputs_;
};

int64_t constant_bytes(const Variant& variant) {
  int64_t bytes = 0;
  for (const Buffer& buffer : variant.schedule.buffers) bytes += std::ssize(buffer.values.bytes());
  return bytes;
}

bool weights_are_cold(const Variant& variant) {
  const int64_t bytes = constant_bytes(variant);
  return bytes + std::min(variant.schedule.workspace_bytes, bytes) > variant.target.l2_bytes;
}

}  // namespace

Program generate_program(std::span<const Variant> variants, const ir::Signature& signature,
                         const ProgramOptions& options) {
  Program program{.module = {.name = options.name}};
  std::vector<Function>& functions = program.module.functions;
  int64_t bytes = 0;
  for (const Variant& variant : variants) bytes += constant_bytes(variant);
  WeightPool weights(options.weights_in_file, bytes + bytes / 2);  // Packing pads them.
  const bool on_gpu = variants.front().target.is_gpu();
  program.module.launches.waits = on_gpu && waits_for_device(variants.front().schedule.steps);
  std::vector<Function> drivers;
  for (const Variant& variant : variants) {
    const std::string target = variants.size() > 1 ? variant.target.name : "";
    std::string name = options.name + "_run_layers" + (target.empty() ? "" : "_" + target);
    std::ranges::replace(name, '-', '_');
    const size_t earlier = functions.size();
    Workshop workshop{variant, options, program, weights, weights_are_cold(variant)};
    functions.push_back(DriverWriter(workshop, signature, name).run());
    for (Function& function : std::span(functions).subspan(earlier)) function.target = target;
    drivers.push_back(functions.back());
  }
  ContextNeeds needs{program.workspace_bytes > 0, program.state_bytes > 0};
  if (options.weights_in_file) needs.weights = weights.write_header();
  // A GPU's memory is checked as it is made, and the stub's session stands between the caller and the entry.
  functions.push_back(generate_entry(signature, drivers, on_gpu ? ContextNeeds() : needs, options.name));
  if (on_gpu) {
    functions.back().role = Function::Role::Driver;
    functions.back().name = options.name + "_check_and_launch";
  }
  program.module.weights = weights.take();
  return program;
}

}  // namespace onnx2cpp::kernel
