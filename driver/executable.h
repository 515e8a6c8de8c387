// Calls compiled code inside this process, as a user's program would.
#pragma once

#include <memory>
#include <vector>

#include "codegen/llvm/llvm_backend.h"
#include "driver/inputs.h"
#include "runtime_stub/onnx2cpp_runtime.h"

namespace onnx2cpp::driver {

class Executable {
 public:
  /// See `compile_for`. Throws UsageError if this machine cannot run the target.
  Executable(const std::filesystem::path& file, const Options& options, const Inputs& examples);

  const Report& report() const { return compiled_.report; }
  const ir::Model& model() const { return compiled_.model; }
  onnx2cpp_status invoke(const onnx2cpp_context& context, const void* const* inputs, void* const* outputs,
                         int64_t* dims) const;

 private:
  Compilation compiled_;
  kernel::Jit jit_;
};

/// The memory of one call, which can be repeated. The workspace and the outputs start as NaNs, so
/// that reading a byte before writing it shows.
class Call {
 public:
  Call(const Executable& executable, const Arguments& arguments);

  onnx2cpp_context& context() { return context_; }
  onnx2cpp_status invoke() {
    return executable_.invoke(context_, inputs_.data(), outputs_.data(), dims_.data());
  }
  /// Throws RunError for a failure status.
  void invoke_or_throw();
  std::vector<Tensor> outputs() const;

 private:
  std::byte* allocate(int64_t bytes);

  const Executable& executable_;
  std::vector<std::vector<std::byte>> memory_;
  onnx2cpp_context context_{};
  std::vector<const void*> inputs_;
  std::vector<void*> outputs_;
  std::vector<int64_t> dims_;
};

}  // namespace onnx2cpp::driver
