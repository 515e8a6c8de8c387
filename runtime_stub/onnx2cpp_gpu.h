// The types that all models generated for a GPU share. Valid as C99 and as C++11, and needs no header of
// OpenCL or CUDA.
#ifndef ONNX2CPP_GPU_H
#define ONNX2CPP_GPU_H

#include "onnx2cpp_runtime.h"

enum { ONNX2CPP_NO_DEVICE = 9, ONNX2CPP_DEVICE_ERROR = 10 };

// The same as onnx2cpp_status_text, with those two.
static inline const char* onnx2cpp_gpu_status_text(onnx2cpp_status status) {
  if (status == ONNX2CPP_NO_DEVICE) return "there is no device, or no driver for it";
  return status == ONNX2CPP_DEVICE_ERROR ? "the device or its driver failed" : onnx2cpp_status_text(status);
}

// What NAME_create takes. Start from all zeros.
typedef struct onnx2cpp_gpu_options {
  // An in-order cl_command_queue, or a cudaStream_t of the current device, that outlives the model. With
  // null the model makes its own: for OpenCL on the first GPU, or else on the first device of any kind.
  // CUDA's default stream is cudaStreamLegacy.
  void* queue;
  // OpenCL only: what NAME_cache gave earlier. One from another model, device or driver is not used.
  const void* cache;
  size_t cache_bytes;
  // Room that outlives the model, for the cause of a failure, such as a build log. It may be null.
  char* message;
  size_t message_bytes;
} onnx2cpp_gpu_options;

#endif  // ONNX2CPP_GPU_H
