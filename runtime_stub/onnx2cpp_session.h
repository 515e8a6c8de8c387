// A model on a GPU, from NAME_create to NAME_destroy. Include onnx2cpp_opencl.h or onnx2cpp_cuda.h first.
//
// The generated host code is that of a CPU, with launches for calls. OpenCL has no pointers into a buffer, so
// that code works with made-up addresses, a range for each buffer, which a launch turns back.
#ifndef ONNX2CPP_SESSION_H
#define ONNX2CPP_SESSION_H

#include "onnx2cpp_device.h"

namespace {

struct onnx2cpp_gpu_model {
  const onnx2cpp_code* code;
  int32_t (*launch_all)(const uint8_t* context, const uint8_t* inputs, const uint8_t* outputs, int64_t* dims);
  // Gives the size of each input and then of each output.
  void (*measure)(const int64_t* dims, size_t* bytes);
  const int64_t* largest_dims;
  size_t input_count, output_count, dim_count;
  size_t state_extent_count;  // These stay on the host.
  size_t workspace_bytes, state_bytes, weight_bytes;
  const void* weights;
  const uint64_t* weights_header;  // Instead, if they are in a file.
  bool waits;                      // Whether it reads results of the device between launches.
  bool defers_checks;              // Whether kernels leave a status at the end of the workspace.
};

// It starts as all zeros.
class onnx2cpp_session {
 public:
  onnx2cpp_context inner;  // What the host code takes. It comes first, so that it leads back here.
  onnx2cpp_device device;

  static onnx2cpp_session* of(const onnx2cpp_context* context) {
    return context != nullptr ? static_cast<onnx2cpp_session*>(context->workspace) : nullptr;
  }

  static onnx2cpp_session& behind(const uint8_t* inner) {
    return *static_cast<onnx2cpp_session*>(static_cast<void*>(const_cast<uint8_t*>(inner)));
  }

  static onnx2cpp_status create(const onnx2cpp_gpu_model& model, onnx2cpp_context* context,
                                const onnx2cpp_gpu_options* given) {
    if (context == nullptr) return ONNX2CPP_BAD_WORKSPACE;
    context->workspace = nullptr;
    const onnx2cpp_gpu_options options = given != nullptr ? *given : onnx2cpp_gpu_options();
    onnx2cpp_failure failure = {ONNX2CPP_OK, options.message, options.message_bytes};
    failure.say("", "");
    const void* const weights = model.weights_header != nullptr ? context->weights : model.weights;
    if (model.weights_header != nullptr &&
        (weights == nullptr || memcmp(weights, model.weights_header, 4 * sizeof(uint64_t)) != 0))
      return ONNX2CPP_BAD_WEIGHTS;
    onnx2cpp_session* const session = failure.allocate<onnx2cpp_session>(0);
    if (session == nullptr) return failure.status;
    session->model = &model;
    session->device.failure = failure;
    context->workspace = session;
    if (session->device.open(options, *model.code) && session->allocate()) session->prepare(weights);
    const onnx2cpp_status status = session->device.failure.status;
    if (status != ONNX2CPP_OK) destroy(context);
    return status;
  }

  static void destroy(onnx2cpp_context* context) {
    onnx2cpp_session* const session = of(context);
    if (session == nullptr) return;
    session->device.wait();
    for (size_t i = 0; session->regions != nullptr && i < FirstTensor + session->tensor_count(); ++i) {
      if (session->regions[i].own != nullptr) session->device.release(session->regions[i].own);
    }
    session->device.close();
    free(session->regions);
    free(static_cast<void*>(session->pointers));
    free(session->sizes);
    free(session->extents);
    free(session->last_call);
    free(session);
    context->workspace = nullptr;
  }

  onnx2cpp_status reset() {
    memset(extents, 0, model->state_extent_count * sizeof *extents);
    if (is_working()) device.clear(regions[State].own, 0, regions[State].bytes);
    return device.failure.status;
  }

  // The tensors are in the device's memory.
  onnx2cpp_status enqueue(const onnx2cpp_context& context, const void* const* inputs, void* const* outputs,
                          int64_t* dims) {
    for (size_t i = 0; i < tensor_count(); ++i)
      regions[FirstTensor + i].current =
          i < model->input_count ? const_cast<void*>(inputs[i]) : outputs[i - model->input_count];
    return launch_all(context, dims);
  }

  // Waits, and gives the first failure that kernels found since it was last called.
  onnx2cpp_status finish() {
    int32_t found = ONNX2CPP_OK;
    const size_t place = model->workspace_bytes - ONNX2CPP_ALIGNMENT;
    if (model->defers_checks && is_working())
      device.download(&found, regions[Workspace].own, place, sizeof found);
    device.wait();
    if (found != ONNX2CPP_OK && is_working()) device.clear(regions[Workspace].own, place, sizeof found);
    return is_working() ? found : device.failure.status;
  }

  // The tensors are in the host's memory.
  onnx2cpp_status invoke(const onnx2cpp_context& context, const void* const* inputs, void* const* outputs,
                         int64_t* dims) {
    Region* const tensors = regions + FirstTensor;
    model->measure(dims, sizes);
    for (size_t i = 0; i < tensor_count(); ++i) {
      const bool is_input = i < model->input_count;
      tensors[i].current = is_input && inputs[i] == nullptr ? nullptr : tensors[i].own;
      if (is_input && inputs[i] != nullptr && sizes[i] > 0 && is_working())
        device.upload(tensors[i].own, inputs[i], sizes[i]);
    }
    const onnx2cpp_status status = launch_all(context, dims);
    model->measure(dims, sizes);
    for (size_t i = model->input_count; i < tensor_count() && status == ONNX2CPP_OK; ++i) {
      if (sizes[i] > 0) device.download(outputs[i - model->input_count], tensors[i].own, 0, sizes[i]);
    }
    const onnx2cpp_status found = finish();
    return found != ONNX2CPP_OK ? found : status;
  }

  bool is_working() const { return device.failure.status == ONNX2CPP_OK; }

  static onnx2cpp_argument argument(ptrdiff_t number) { return {nullptr, int32_t(number), 0, false}; }

  // A pointer into an absent input lies in no region. Kernels do not read through it.
  template <typename T>
  onnx2cpp_argument argument(const T* pointer) const {
    const uintptr_t address = reinterpret_cast<uintptr_t>(pointer);
    for (const Region* region = regions; region < regions + FirstTensor + tensor_count(); ++region) {
      if (address - region->address <= region->bytes && region->current != nullptr)
        return {region->current, int32_t((address - region->address) / sizeof(T)), sizeof(T),
                region->current != region->own};
    }
    return {regions[Workspace].own, 0, sizeof(T), false};
  }

  enum { Workspace, State, Weights, FirstTensor };

  struct Region {
    void* own;
    void* current;  // That, or the caller's, or null for an absent input.
    uintptr_t address;
    size_t bytes;
  };

  const onnx2cpp_gpu_model* model;
  Region* regions;
  void** pointers;  // The made-up address of each tensor.
  size_t* sizes;
  int64_t* extents;
  uint64_t* last_call;  // All that its launches depended on, the state's extents first.

 private:
  size_t tensor_count() const { return model->input_count + model->output_count; }

  static void* as_pointer(uintptr_t address) {
    return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
  }

  bool allocate() {
    onnx2cpp_failure& failure = device.failure;
    regions = failure.allocate<Region>(FirstTensor + tensor_count());
    pointers = failure.allocate<void*>(tensor_count());
    sizes = failure.allocate<size_t>(tensor_count());
    extents = failure.allocate<int64_t>(model->state_extent_count);
    last_call = failure.allocate<uint64_t>(2 + tensor_count() + model->dim_count + model->state_extent_count);
    if (!is_working()) return false;
    model->measure(model->largest_dims, sizes);
    const size_t fixed[] = {model->workspace_bytes, model->state_bytes, model->weight_bytes};
    uintptr_t address = ONNX2CPP_ALIGNMENT;
    for (size_t i = 0; i < FirstTensor + tensor_count() && is_working(); ++i) {
      Region& region = regions[i];
      region.bytes = i < FirstTensor ? fixed[i] : sizes[i - FirstTensor];
      if (region.bytes == 0) region.bytes = 1;
      region.own = region.current = device.allocate(region.bytes);
      region.address = address;
      address += (region.bytes / ONNX2CPP_ALIGNMENT + 1) * ONNX2CPP_ALIGNMENT;
      if (is_working() && i != Weights) device.clear(region.own, 0, region.bytes);
    }
    inner.workspace = as_pointer(regions[Workspace].address);
    inner.state = as_pointer(regions[State].address);
    inner.weights = as_pointer(regions[Weights].address);
    return is_working();
  }

  // A model that waits for the device might never end on made-up inputs, so only the others are warmed up.
  void prepare(const void* weights) {
    if (model->weight_bytes > 0) device.upload(regions[Weights].own, weights, model->weight_bytes);
    int64_t* const dims = device.failure.allocate<int64_t>(model->dim_count);
    for (int i = 0; i < onnx2cpp_device::WarmUps && !model->waits && is_working(); ++i) {
      memcpy(dims, model->largest_dims, model->dim_count * sizeof *dims);
      launch_all(onnx2cpp_context(), dims);
      reset();
    }
    free(dims);
    finish();
  }

  bool repeats_last_call(const int64_t* dims) {
    bool is_same = true;
    uint64_t* next = last_call;
    const auto note = [&](uint64_t fact) {
      is_same = is_same && *next == fact;
      *next++ = fact;
    };
    for (size_t i = 0; i < model->state_extent_count; ++i) note(uint64_t(extents[i]));
    note(1);  // So that the first call repeats nothing.
    note(inner.seed);
    for (size_t i = 0; i < tensor_count(); ++i)
      note(reinterpret_cast<uintptr_t>(regions[FirstTensor + i].current));
    for (size_t i = 0; dims != nullptr && i < model->dim_count; ++i) note(uint64_t(dims[i]));

    return is_same && !model->waits && inner.profile == nullptr;
  }

  onnx2cpp_status launch_all(const onnx2cpp_context& context, int64_t* dims) {
    if (!is_working()) return device.failure.status;
    inner.profile = context.profile;
    inner.user = context.user;
    inner.seed = context.seed;
    for (size_t i = 0; i < tensor_count(); ++i) {
      const Region& tensor = regions[FirstTensor + i];
      pointers[i] = tensor.current != nullptr ? as_pointer(tensor.address) : nullptr;
    }
    const auto bytes = [](const void* address) { return static_cast<const uint8_t*>(address); };
    const onnx2cpp_status status = device.run(repeats_last_call(dims), [&] {
      // The device may call this twice, and it moves the extents on.
      memcpy(extents, last_call, model->state_extent_count * sizeof *extents);

      return model->launch_all(bytes(&inner), bytes(static_cast<void*>(pointers)),
                               bytes(static_cast<void*>(pointers + model->input_count)), dims);
    });
    return is_working() ? status : device.failure.status;
  }
};

// The generated host code calls the rest.

template <typename... Arguments>
inline void onnx2cpp_launch(const uint8_t* context, int site, ptrdiff_t items, Arguments... arguments) {
  onnx2cpp_session& session = onnx2cpp_session::behind(context);
  const onnx2cpp_argument list[] = {session.argument(arguments)...};
  if (items > 0 && session.is_working()) session.device.launch(site, size_t(items), list);
}

template <typename T>
inline T onnx2cpp_read(const uint8_t* context, const T* address) {
  onnx2cpp_session& session = onnx2cpp_session::behind(context);
  const onnx2cpp_argument place = session.argument(address);
  T value = 0;
  if (session.is_working())
    session.device.download(&value, place.memory, size_t(place.value) * sizeof(T), sizeof(T));
  session.device.wait();
  return value;
}

#if defined(__GNUC__)
#define ONNX2CPP_MAY_BE_UNUSED __attribute__((unused))
#else
#define ONNX2CPP_MAY_BE_UNUSED
#endif

ONNX2CPP_MAY_BE_UNUSED inline void onnx2cpp_wait(const uint8_t* context) {
  onnx2cpp_session::behind(context).device.wait();
}

ONNX2CPP_MAY_BE_UNUSED inline int64_t* onnx2cpp_state_extents(const uint8_t* context) {
  return onnx2cpp_session::behind(context).extents;
}

// One that is out of bounds is refused later, and must not make a copy overrun until then.
ONNX2CPP_MAY_BE_UNUSED inline size_t onnx2cpp_extent(const int64_t* dims, size_t slot, int64_t most) {
  return dims != nullptr && dims[slot] >= 0 && dims[slot] <= most ? size_t(dims[slot]) : 0;
}

}  // namespace

#endif  // ONNX2CPP_SESSION_H
