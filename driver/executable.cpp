#include "driver/executable.h"

#include <algorithm>
#include <cstring>

#include "driver/containers.h"
#include "driver/target_list.h"
#include "driver/tensors.h"

namespace onnx2cpp::driver {
namespace {

// The stub cannot include the compiler's headers, so their agreement is checked here.
static_assert(ONNX2CPP_ALIGNMENT == kAlignment);
static_assert(Status{ONNX2CPP_OK} == Status::Ok);
static_assert(Status{ONNX2CPP_BAD_DIMENSION} == Status::BadDimension);
static_assert(Status{ONNX2CPP_BAD_INDEX} == Status::BadIndex);
static_assert(Status{ONNX2CPP_BAD_WORKSPACE} == Status::BadWorkspace);
static_assert(Status{ONNX2CPP_UNSUPPORTED_CPU} == Status::UnsupportedCpu);
static_assert(Status{ONNX2CPP_BAD_SHAPE} == Status::BadShape);
static_assert(Status{ONNX2CPP_BAD_WEIGHTS} == Status::BadWeights);
static_assert(Status{ONNX2CPP_BAD_STATE} == Status::BadState);

constexpr size_t offset_of(ContextField field) { return static_cast<size_t>(field) * sizeof(void*); }
static_assert(offsetof(onnx2cpp_context, workspace) == offset_of(ContextField::Workspace));
static_assert(offsetof(onnx2cpp_context, state) == offset_of(ContextField::State));
static_assert(offsetof(onnx2cpp_context, weights) == offset_of(ContextField::Weights));
static_assert(offsetof(onnx2cpp_context, parallel_for) == offset_of(ContextField::ParallelFor));
static_assert(offsetof(onnx2cpp_context, profile) == offset_of(ContextField::Profile));
static_assert(offsetof(onnx2cpp_context, user) == offset_of(ContextField::User));
static_assert(offsetof(onnx2cpp_context, seed) == offset_of(ContextField::Seed));

Target running_target(const Options& options) {
  const TargetList list = parse_targets(options.target);
  if (list.targets.front().is_gpu()) return list.targets.front();
  if (list.chosen_here() == nullptr) {
    fail<UsageError>(
        "this machine cannot run code for the target {}. `onnx2cpp targets` shows those that it can",
        options.target);
  }
  return *list.chosen_here();
}

/// Drops the layers of other targets, and tells how many came before those that stay.
int keep_target(Report& report, const std::string& target) {
  const auto first = std::ranges::find(report.layers, target, &LayerInfo::target) - report.layers.begin();
  std::erase_if(report.layers, [&](const LayerInfo& layer) { return layer.target != target; });
  std::erase_if(report.plans, [&](const PlanInfo& plan) { return plan.target != target; });
  report.target = target;
  return static_cast<int>(first);
}

Options require_runnable(Options options) {
  if (running_target(options).is_gpu()) options.weights = Weights::File;  // Which needs no compiling.
  if (!options.model.custom_ops.empty() || !options.model.custom_nodes.empty()) {
    fail<UsageError>(
        "run, verify and bench compile the model inside onnx2cpp, which cannot link your custom functions. "
        "Generate the code and link it with them, or leave out --custom-op and --custom-node, and cut the "
        "graph "
        "with --output if need be");
  }
  return options;
}

}  // namespace

Memory::Memory(int64_t bytes, uint8_t value) : lines_(bytes / kAlignment + 1) { fill(value); }

void Memory::fill(uint8_t value) { std::memset(data(), value, lines_.size() * sizeof(Line)); }

Executable::Executable(const std::filesystem::path& file, const Options& options, const Inputs& examples)
    : compiled_(compile_for(file, require_runnable(options), examples)),

      weights_(compiled_.target.is_gpu() ? 0 : std::ssize(compiled_.weights_file), 0),
      pool_(options.threads),
      first_layer_(keep_target(compiled_.report, running_target(options).name)) {
  if (compiled_.target.is_gpu()) {
    announce(options, "compiling for the device");
    gpu_ = std::make_unique<GpuLibrary>(compiled_);
  } else {
    announce(options, "compiling with LLVM");
    jit_ = std::make_unique<kernel::Jit>(compiled_.module, running_target(options));
    std::ranges::copy(compiled_.weights_file, weights_.data());
  }
  compiled_.weights_file = std::vector<std::byte>();
}

onnx2cpp_status Executable::invoke(const onnx2cpp_context& context, const void* const* inputs,
                                   void* const* outputs, int64_t* dims) const {
  using Entry = onnx2cpp_status (*)(const onnx2cpp_context*, const void* const*, void* const*, int64_t*);
  if (gpu_) return gpu_->invoke(context, inputs, outputs, dims);
  return reinterpret_cast<Entry>(jit_->entry())(&context, inputs, outputs, dims);
}

Call::Call(const Executable& executable, const Arguments& arguments, Memory& state)
    : executable_(executable), dims_(arguments.dims) {
  const Report& report = executable.report();
  context_.workspace = allocate(report.workspace_bytes);
  context_.state = state.data();
  context_.weights = executable.weights();
  context_.user = this;
  context_.parallel_for = [](void* user, void (*task)(void*, int32_t), void* closure, int32_t count) {
    static_cast<Call*>(user)->executable_.pool().run(task, closure, count);
  };
  for (const Tensor& input : arguments.inputs) {
    std::byte* copy = allocate(std::ssize(input.bytes));
    std::ranges::copy(input.bytes, copy);
    inputs_.push_back(input.absent ? nullptr : copy);
  }
  for (const TensorInfo& output : report.outputs) outputs_.push_back(allocate(output.max_bytes()));
}

void Call::set_profile(std::function<void(int)> hook) {
  profile_ = std::move(hook);
  context_.profile = nullptr;
  if (!profile_) return;
  context_.profile = [](void* user, int32_t layer) {
    const Call& call = *static_cast<Call*>(user);
    call.profile_(layer < 0 ? layer : layer - call.executable_.first_layer());
  };
}

void Call::invoke_or_throw() {
  const onnx2cpp_status status = invoke();
  if (status != ONNX2CPP_OK) {
    fail<RunError>("the model returned status {} for these inputs: {}. Give it others with --input", status,
                   onnx2cpp_status_text(status));
  }
}

std::vector<Tensor> Call::outputs() const {
  std::vector<Tensor> tensors;
  for (const TensorInfo& output : executable_.report().outputs) {
    std::vector<int64_t> shape = output.max_shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (output.dims[axis]) shape[axis] = dims_[*output.dims[axis]];
      ensure(shape[axis] >= 0 && shape[axis] <= output.max_shape[axis],
             "a call keeps dimensions within their bounds");
    }
    const auto* first = static_cast<const std::byte*>(outputs_[tensors.size()]);
    tensors.push_back({output.type, shape, {first, first + count_bytes(output.type, shape)}});
  }
  mark_absent(executable_.model().signature, dims_, tensors);
  return tensors;
}

std::byte* Call::allocate(int64_t bytes) { return memory_.emplace_back(bytes, 0xff).data(); }

}  // namespace onnx2cpp::driver
