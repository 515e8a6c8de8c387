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
    return failure.status == ONNX2CPP_OK &&
           succeeds(cudaStreamCreateWithFlags(&capture_stream_, cudaStreamNonBlocking));
  }

  void close() {
    drop_graph();
    if (owns_stream_) cudaStreamDestroy(stream_);
    if (capture_stream_ != nullptr) cudaStreamDestroy(capture_stream_);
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
    if (mode_ == Replaying) return;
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
    const cudaError_t error =
        cudaLaunchKernel(sites_[site].kernel, dim3(unsigned((items + block - 1) / block)), dim3(block),
                         addresses_, 0, mode_ == Capturing ? capture_stream_ : stream_);
    // A launch that fails also fails its capture, and is tried again outside it.
    if (mode_ != Capturing) succeeds(error);
  }

  // Calls `launch_all`. If it `repeats` the last call's launches, they go as one graph. It is called even
  // then, for the extents that it works out.
  template <typename LaunchAll>
  onnx2cpp_status run(bool repeats, LaunchAll launch_all) {
    is_current_ = is_current_ && repeats;
    if (!repeats || cannot_capture_ || caller_is_capturing()) return launch_all();
    if (!is_current_) capture(launch_all);
    mode_ = is_current_ ? Replaying : Launching;
    const onnx2cpp_status status = launch_all();
    mode_ = Launching;
    if (status == ONNX2CPP_OK && is_current_) succeeds(cudaGraphLaunch(graph_, stream_));
    return status;
  }

 private:
  enum Mode : uint8_t { Launching, Capturing, Replaying };

  union Value {
    void* pointer;
    int32_t number;
  };

  bool succeeds(cudaError_t error) {
    return error == cudaSuccess ||
           failure.set(ONNX2CPP_DEVICE_ERROR, "CUDA failed: ", cudaGetErrorString(error));
  }

  // No graph may be made or destroyed then.
  bool caller_is_capturing() {
    cudaStreamCaptureStatus capturing = cudaStreamCaptureStatusNone;
    return !succeeds(cudaStreamIsCapturing(stream_, &capturing)) || capturing != cudaStreamCaptureStatusNone;
  }

  // On a stream of its own, so that no other thread's work gets in. Another thread can still spoil it, by
  // waiting for the whole device.
  template <typename LaunchAll>
  void capture(LaunchAll launch_all) {
    drop_graph();
    cudaGraph_t graph = nullptr;
    onnx2cpp_status status = ONNX2CPP_OK;
    cudaError_t error = cudaStreamBeginCapture(capture_stream_, cudaStreamCaptureModeThreadLocal);
    if (error == cudaSuccess) {
      mode_ = Capturing;
      status = launch_all();
      error = cudaStreamEndCapture(capture_stream_, &graph);
    }
    if (error == cudaSuccess && status == ONNX2CPP_OK)
      error = cudaGraphInstantiate(&graph_, graph, nullptr, nullptr, 0);
    if (graph != nullptr) cudaGraphDestroy(graph);
    cannot_capture_ = error != cudaSuccess;
    if (cannot_capture_) cudaGetLastError();
    is_current_ = !cannot_capture_ && status == ONNX2CPP_OK;
  }

  void drop_graph() {
    if (graph_ != nullptr) succeeds(cudaGraphExecDestroy(graph_));
    graph_ = nullptr;
  }

  const onnx2cpp_site* sites_;
  Value* values_;
  void** addresses_;
  cudaStream_t stream_, capture_stream_;
  cudaGraphExec_t graph_;
  Mode mode_;
  bool is_current_;  // Whether the graph holds the last call's launches.
  bool owns_stream_, cannot_capture_;
};

}  // namespace

#endif  // ONNX2CPP_CUDA_H
