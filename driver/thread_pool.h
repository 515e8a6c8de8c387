#pragma once

#include <cstdint>
#include <memory>

namespace onnx2cpp::driver {

/// The runtime stub's pool, so that run, verify and bench use the threads that a user's program would.
class ThreadPool {
 public:
  explicit ThreadPool(int threads);
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  void run(void (*task)(void* closure, int32_t index), void* closure, int32_t count) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace onnx2cpp::driver
