// What onnx2cpp_opencl.h and onnx2cpp_cuda.h share. Each defines a class onnx2cpp_device with the same
// members, which onnx2cpp_session.h drives. Only a model's source file includes these.
#ifndef ONNX2CPP_DEVICE_H
#define ONNX2CPP_DEVICE_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "onnx2cpp_gpu.h"

namespace {

// A place in the host's code that launches a kernel.
struct onnx2cpp_site {
  const void* kernel;  // Its name in OpenCL, and its function in CUDA.
  int group_size;      // Zero if any will do.
  int argument_count;
};

struct onnx2cpp_argument {
  void* memory;   // Null for a number.
  int32_t value;  // The number, or a position in the memory.
  int32_t element_bytes;
  bool is_callers;  // Such memory may have been replaced by other with the same handle.
};

// The first failure of a device. Later work is left out.
struct onnx2cpp_failure {
  onnx2cpp_status status;
  char* message;
  size_t message_bytes;

  void say(const char* what, const char* detail) const {
    if (message != nullptr && message_bytes > 0) snprintf(message, message_bytes, "%s%s", what, detail);
  }

  bool set(onnx2cpp_status kind, const char* what, const char* detail = "") {
    if (status == ONNX2CPP_OK) {
      status = kind;
      say(what, detail);
    }
    return false;
  }

  // Zeroed memory of the host, to be freed. Null is a failure.
  template <typename T>
  T* allocate(size_t count) {
    T* const memory = static_cast<T*>(calloc(count + 1, sizeof(T)));
    if (memory == nullptr) set(ONNX2CPP_DEVICE_ERROR, "the host has too little memory");
    return memory;
  }
};

}  // namespace

#endif  // ONNX2CPP_DEVICE_H
