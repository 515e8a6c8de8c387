// Calls compiled code inside this process, as a user's program would.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <vector>

#include "codegen/llvm/llvm_backend.h"
#include "driver/gpu_library.h"
#include "driver/inputs.h"
#include "driver/thread_pool.h"
#include "runtime_stub/onnx2cpp_runtime.h"

namespace onnx2cpp::driver {

/// Bytes that are aligned as generated code needs them.
class Memory {
 public:
  Memory(int64_t bytes, uint8_t value);

  std::byte* data() { return reinterpret_cast<std::byte*>(lines_.data()); }
  const std::byte* data() const { return reinterpret_cast<const std::byte*>(lines_.data()); }
  void fill(uint8_t value);

 private:
  struct alignas(kAlignment) Line {
    std::array<std::byte, kAlignment> bytes;
  };
  std::vector<Line> lines_;
};

inline Memory reset_state(const Report& report) { return {report.state_bytes, 0}; }

class Executable {
 public:
  /// See `compile_for`. Throws UsageError if this machine cannot run the target, or if the model
  /// calls custom functions.
  Executable(const std::filesystem::path& file, const Options& options, const Inputs& examples);

  /// Of several targets, it describes the one that runs on this machine.
  const Report& report() const { return compiled_.report; }
  const ir::Model& model() const { return compiled_.model; }
  const void* weights() const { return weights_.data(); }
  const ThreadPool& pool() const { return pool_; }
  /// What the profiling hook calls the first of the report's layers.
  int first_layer() const { return first_layer_; }
  onnx2cpp_status invoke(const onnx2cpp_context& context, const void* const* inputs, void* const* outputs,
                         int64_t* dims) const;

 private:
  Compilation compiled_;
  std::unique_ptr<GpuLibrary> gpu_;  ///< This or the next.
  std::unique_ptr<kernel::Jit> jit_;
  Memory weights_;  ///< With `--weights file`.
  ThreadPool pool_;
  int first_layer_ = 0;
};

/// The memory of one call, which can be repeated. The workspace and the outputs start as NaNs, so
/// that reading a byte before writing it shows.
class Call {
 public:
  Call(const Executable& executable, const Arguments& arguments, Memory& state);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  onnx2cpp_context& context() { return context_; }
  /// Sets the profiling hook, which gets a position in the report's layers, or -1. Null removes it.
  void set_profile(std::function<void(int layer)> hook);
  onnx2cpp_status invoke() {
    return executable_.invoke(context_, inputs_.data(), outputs_.data(), dims_.data());
  }
  /// Throws RunError for a failure status.
  void invoke_or_throw();
  std::vector<Tensor> outputs() const;

 private:
  std::byte* allocate(int64_t bytes);

  const Executable& executable_;
  std::vector<Memory> memory_;
  onnx2cpp_context context_{};  ///< Its `user` is this object.
  std::function<void(int)> profile_;
  std::vector<const void*> inputs_;
  std::vector<void*> outputs_;
  std::vector<int64_t> dims_;
};

}  // namespace onnx2cpp::driver
