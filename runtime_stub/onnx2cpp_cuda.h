// The device of a model that was generated for CUDA. See onnx2cpp_device.h.
#ifndef ONNX2CPP_CUDA_H
#define ONNX2CPP_CUDA_H

#include <cuda_runtime.h>
#include <math.h>

#include "onnx2cpp_device.h"

// A model may well compare an unsigned number with zero, divide by zero, or need few of these helpers.
#if defined(__NVCC_DIAG_PRAGMA_SUPPORT__)
#pragma nv_diag_suppress 39, 177, 186, 514
#endif

#define ONNX2CPP_SITE(kernel) reinterpret_cast<const void*>(kernel)

namespace {

#define ONNX2CPP_DEFINE_AS(name, To)                                 \
  template <typename From>                                           \
  __device__ To as_##name(From value) {                              \
    static_assert(sizeof(To) == sizeof(From), "The bits must fit."); \
    To bits;                                                         \
    memcpy(&bits, &value, sizeof bits);                              \
    return bits;                                                     \
  }
ONNX2CPP_DEFINE_AS(float, float)
ONNX2CPP_DEFINE_AS(double, double)
ONNX2CPP_DEFINE_AS(int, int32_t)
ONNX2CPP_DEFINE_AS(uint, uint32_t)
ONNX2CPP_DEFINE_AS(long, int64_t)
ONNX2CPP_DEFINE_AS(ulong, uint64_t)

struct onnx2cpp_code {
  const onnx2cpp_site* sites;
  int site_count;
};

// It starts as all zeros. Members that can fail set `failure`.
class onnx2cpp_device {
 public:
  onnx2cpp_failure failure;
  // The second run is the one that is captured.
  enum { WarmUps = 2 };

  bool open(const onnx2cpp_gpu_options& options, const onnx2cpp_code& code) {
    sites_ = code.sites;
    int devices = 0;
    const cudaError_t error = cudaGetDeviceCount(&devices);
    if (error != cudaSuccess || devices == 0)
      return failure.set(ONNX2CPP_NO_DEVICE, "there is no CUDA device: ", cudaGetErrorString(error));
    int most = 0;
    for (int i = 0; i < code.site_count; ++i)
      most = sites_[i].argument_count > most ? sites_[i].argument_count : most;
    values_ = failure.allocate<Value>(size_t(most));
    addresses_ = failure.allocate<void*>(size_t(most));
    stream_ = static_cast<cudaStream_t>(options.queue);
    owns_stream_ = stream_ == nullptr && succeeds(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking));
    return failure.status == ONNX2CPP_OK;
  }

  void close() {
    drop_graph();
    if (owns_stream_) cudaStreamDestroy(stream_);
    free(values_);
    free(static_cast<void*>(addresses_));
  }

  void* allocate(size_t bytes) {
    void* memory = nullptr;
    return succeeds(cudaMalloc(&memory, bytes)) ? memory : nullptr;
  }

  void release(void* memory) { succeeds(cudaFree(memory)); }

  // These three only enqueue.
  void upload(void* memory, const void* from, size_t bytes) {
    succeeds(cudaMemcpyAsync(memory, from, bytes, cudaMemcpyHostToDevice, stream_));
  }

  void download(void* to, void* memory, size_t offset, size_t bytes) {
    succeeds(
        cudaMemcpyAsync(to, static_cast<char*>(memory) + offset, bytes, cudaMemcpyDeviceToHost, stream_));
  }

  void clear(void* memory, size_t offset, size_t bytes) {
    succeeds(cudaMemsetAsync(static_cast<char*>(memory) + offset, 0, bytes, stream_));
  }

  void wait() {
    if (stream_ != nullptr) succeeds(cudaStreamSynchronize(stream_));
  }

  void launch(int site, size_t items, const onnx2cpp_argument* arguments) {
    if (is_replaying_) return;
    for (int i = 0; i < sites_[site].argument_count; ++i) {
      const onnx2cpp_argument& given = arguments[i];
      if (given.memory != nullptr) {
        values_[i].pointer = static_cast<char*>(given.memory) + ptrdiff_t(given.value) * given.element_bytes;
      } else {
        values_[i].number = given.value;
      }
      addresses_[i] = &values_[i];
    }
    const unsigned usual = 128;
    const unsigned block = sites_[site].group_size > 0 ? unsigned(sites_[site].group_size) : usual;
    succeeds(cudaLaunchKernel(sites_[site].kernel, dim3(unsigned((items + block - 1) / block)), dim3(block),
                              addresses_, 0, stream_));
  }

  // Calls `launch_all`. If it `repeats` the last call's launches, they go as one graph. It is called even
  // then, for the extents that it works out.
  template <typename LaunchAll>
  onnx2cpp_status run(bool repeats, LaunchAll launch_all) {
    if (!repeats) drop_graph();
    if (!repeats || !can_capture()) return launch_all();
    is_replaying_ = graph_ != nullptr;
    const onnx2cpp_status status = is_replaying_ ? launch_all() : capture(launch_all);
    is_replaying_ = false;
    if (status == ONNX2CPP_OK && graph_ != nullptr) succeeds(cudaGraphLaunch(graph_, stream_));
    return status;
  }

 private:
  union Value {
    void* pointer;
    int32_t number;
  };

  bool succeeds(cudaError_t error) {
    return error == cudaSuccess ||
           failure.set(ONNX2CPP_DEVICE_ERROR, "CUDA failed: ", cudaGetErrorString(error));
  }

  // The caller may be making a graph of its own.
  bool can_capture() {
    cudaStreamCaptureStatus capturing = cudaStreamCaptureStatusNone;
    return stream_ != cudaStreamLegacy && succeeds(cudaStreamIsCapturing(stream_, &capturing)) &&
           capturing == cudaStreamCaptureStatusNone;
  }

  template <typename LaunchAll>
  onnx2cpp_status capture(LaunchAll launch_all) {
    if (!succeeds(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeThreadLocal))) return failure.status;
    const onnx2cpp_status status = launch_all();
    cudaGraph_t graph = nullptr;
    if (!succeeds(cudaStreamEndCapture(stream_, &graph))) return failure.status;
    if (status == ONNX2CPP_OK) succeeds(cudaGraphInstantiate(&graph_, graph, nullptr, nullptr, 0));
    succeeds(cudaGraphDestroy(graph));
    return status;
  }

  void drop_graph() {
    if (graph_ != nullptr) succeeds(cudaGraphExecDestroy(graph_));
    graph_ = nullptr;
  }

  const onnx2cpp_site* sites_;
  Value* values_;
  void** addresses_;
  cudaStream_t stream_;
  cudaGraphExec_t graph_;
  bool owns_stream_, is_replaying_;
};

}  // namespace

#endif  // ONNX2CPP_CUDA_H
