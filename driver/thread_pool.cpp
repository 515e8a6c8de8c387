#include "driver/thread_pool.h"

#include "onnx2cpp/options.h"

#define ONNX2CPP_MAX_THREADS onnx2cpp::kMaxThreads
#include "runtime_stub/onnx2cpp_threads.h"

namespace onnx2cpp::driver {

struct ThreadPool::State : onnx2cpp_pool {};

ThreadPool::ThreadPool(int threads) : state_(std::make_unique<State>()) {
  onnx2cpp_pool_start(state_.get(), threads);
}

ThreadPool::~ThreadPool() { onnx2cpp_pool_stop(state_.get()); }

void ThreadPool::run(void (*task)(void*, int32_t), void* closure, int32_t count) const {
  onnx2cpp_pool_run(static_cast<onnx2cpp_pool*>(state_.get()), task, closure, count);
}

}  // namespace onnx2cpp::driver
