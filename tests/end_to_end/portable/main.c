// Exits with the status of the self-test of the model "net". Valid as C and as C++.
#include "net.h"
#ifdef THREADS
#include "onnx2cpp_threads.h"
#endif

static unsigned char workspace[NET_WORKSPACE_BYTES] __attribute__((aligned(ONNX2CPP_ALIGNMENT)));
static onnx2cpp_context context;

int main(void) {
  context.workspace = workspace;
#ifdef THREADS
  static onnx2cpp_pool pool;
  if (onnx2cpp_pool_start(&pool, THREADS) != THREADS) return -1;
  context.parallel_for = onnx2cpp_pool_run;
  context.user = &pool;
#endif
  const onnx2cpp_status status = net_self_test(&context);
#ifdef THREADS
  onnx2cpp_pool_stop(&pool);
#endif
  return status;
}
