// As much of CUDA as generated code uses, on a 64-bit Linux CPU. A block's threads are fibers that take turns
// at each barrier. It shows that the logic is right, and nothing about a real device.
#pragma once

#include <ucontext.h>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include <algorithm>
#include <array>
#include <tuple>
#include <vector>

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
#define __global__
#define __device__
#define __shared__ static
#define __launch_bounds__(threads)
using std::max, std::min;

struct dim3 {
  explicit dim3(unsigned count = 0) : x(count) {}
  unsigned x;
};
inline dim3 threadIdx, blockIdx, blockDim;

namespace pretend {

struct Launch {
  const void* kernel;
  dim3 grid, block;
  /// Each is a pointer or an int, and so is passed as a word. A kernel ignores those beyond its own.
  std::array<uint64_t, 64> words;
};
using Graph = std::vector<Launch>;
struct Stream {
  Graph* capture = nullptr;
};

inline ucontext_t scheduler;
inline std::vector<ucontext_t> fibers;
inline const Launch* running;
inline unsigned unfinished;
inline int captures;

inline void run_thread() {
  std::apply(
      [](auto... words) {
        reinterpret_cast<void (*)(decltype(words)...)>(const_cast<void*>(running->kernel))(words...);
      },
      running->words);
  --unfinished;
}

inline void run(const Launch& launch) {
  constexpr size_t kStackBytes = 1 << 15;
  static std::vector<char> stacks(1024 * kStackBytes);
  running = &launch;
  blockDim = launch.block;
  fibers.resize(blockDim.x);
  for (blockIdx.x = 0; blockIdx.x < launch.grid.x; ++blockIdx.x) {
    for (size_t i = 0; i < fibers.size(); ++i) {
      getcontext(&fibers[i]);
      fibers[i].uc_stack = {&stacks[i * kStackBytes], 0, kStackBytes};
      fibers[i].uc_link = &scheduler;
      makecontext(&fibers[i], run_thread, 0);
    }
    for (unfinished = blockDim.x; unfinished > 0;) {
      if (unfinished != blockDim.x) abort();  // Some threads missed a barrier.
      for (threadIdx.x = 0; threadIdx.x < blockDim.x; ++threadIdx.x)
        swapcontext(&scheduler, &fibers[threadIdx.x]);
    }
  }
}

}  // namespace pretend

inline void __syncthreads() { swapcontext(&pretend::fibers[threadIdx.x], &pretend::scheduler); }

using cudaError_t = int;
using cudaStreamCaptureStatus = int;
using cudaStream_t = pretend::Stream*;
using cudaGraph_t = pretend::Graph*;
using cudaGraphExec_t = pretend::Graph*;
constexpr int cudaSuccess = 0, cudaStreamCaptureStatusNone = 0, cudaStreamNonBlocking = 1,
              cudaStreamCaptureModeThreadLocal = 1, cudaMemcpyHostToDevice = 1, cudaMemcpyDeviceToHost = 2;

inline const char* cudaGetErrorString(cudaError_t) { return "a stream that is being captured was used"; }
inline cudaError_t cudaGetDeviceCount(int* count) { return *count = 1, 0; }
inline cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, int) {
  return *stream = new pretend::Stream, 0;
}
inline cudaError_t cudaStreamDestroy(cudaStream_t stream) { return delete stream, 0; }
inline cudaError_t cudaStreamIsCapturing(cudaStream_t stream, int* status) {
  return *status = stream->capture != nullptr ? 1 : 0, 0;
}
inline cudaError_t cudaStreamSynchronize(cudaStream_t stream) { return stream->capture != nullptr ? 1 : 0; }
inline cudaError_t cudaMalloc(void** memory, size_t bytes) {
  return *memory = memset(malloc(bytes), 0xff, bytes), 0;
}
inline cudaError_t cudaFree(void* memory) { return free(memory), 0; }
inline cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, int, cudaStream_t stream) {
  return memcpy(to, from, bytes), cudaStreamSynchronize(stream);
}
inline cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  return memset(to, value, bytes), cudaStreamSynchronize(stream);
}
inline cudaError_t cudaStreamBeginCapture(cudaStream_t stream, int) {
  return ++pretend::captures, stream->capture = new pretend::Graph, 0;
}
inline cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  --pretend::captures;
  return *graph = stream->capture, stream->capture = nullptr,
         getenv("SPOIL_CAPTURES") != nullptr ? 1 : 0;  // NOLINT(concurrency-mt-unsafe)
}
inline cudaError_t cudaGraphInstantiate(cudaGraphExec_t* copy, cudaGraph_t graph, void*, char*, size_t) {
  return *copy = new pretend::Graph(*graph), 0;
}
inline cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return delete graph, 0; }
inline cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graph) { return delete graph, pretend::captures; }
inline cudaError_t cudaGetLastError() { return 0; }
inline cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t) {
  fputs("a graph ran\n", stderr);
  for (const pretend::Launch& launch : *graph) pretend::run(launch);
  return 0;
}

/// The stub's list of arguments ends with a null.
inline cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments, size_t,
                                    cudaStream_t stream) {
  pretend::Launch launch{kernel, grid, block, {}};
  for (size_t i = 0; arguments[i] != nullptr; ++i)
    memcpy(&launch.words.at(i), arguments[i], sizeof(uint64_t));
  if (stream->capture != nullptr) return stream->capture->push_back(launch), 0;
  pretend::run(launch);
  return 0;
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
