/* Times a generated model that is named `model`. The benchmark links the two into one library. */
#include <math.h>
#include <stdint.h>
#include <time.h>

#include "onnx2cpp_runtime.h"

onnx2cpp_status model_invoke(const onnx2cpp_context* context, const void* const* inputs, void* const* outputs,
                             int64_t* dims);

static onnx2cpp_context context;

#if THREADS > 1
#include "onnx2cpp_threads.h"

/* Returns how many threads the pool has. */
int start_pool(int threads) {
  static onnx2cpp_pool pool;
  context.parallel_for = onnx2cpp_pool_run;
  context.user = &pool;
  return onnx2cpp_pool_start(&pool, threads);
}
#endif

static int64_t nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/* Calls the model for `budget` seconds and at least `min_calls` times. Returns its status. */
int time_calls(void* workspace, const void* const* inputs, void* const* outputs, int64_t* dims, double budget,
               int min_calls, double* best_seconds) {
  context.workspace = workspace;
  *best_seconds = INFINITY;
  const int64_t end = nanoseconds() + (int64_t)(budget * 1e9);
  for (int64_t calls = 0; calls < min_calls || nanoseconds() < end; ++calls) {
    const int64_t start = nanoseconds();
    const onnx2cpp_status status = model_invoke(&context, inputs, outputs, dims);
    const double seconds = (double)(nanoseconds() - start) * 1e-9;
    if (status != 0) return (int)status;
    if (seconds < *best_seconds) *best_seconds = seconds;
  }
  return 0;
}
