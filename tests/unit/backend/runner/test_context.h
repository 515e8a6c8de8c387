#pragma once

#include "runtime_stub/onnx2cpp_runtime.h"

/// A parallel_for whose order tells it from the lack of one. It runs nothing unless it gets its `user`.
inline void run_backwards(void* user, void (*task)(void*, int32_t), void* closure, int32_t count) {
  if (static_cast<onnx2cpp_context*>(user)->user != user) return;
  while (count > 0) task(closure, --count);
}

inline void add_hook(onnx2cpp_context& context) {
  context.parallel_for = run_backwards;
  context.user = &context;
}
