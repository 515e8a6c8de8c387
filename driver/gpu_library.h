#pragma once

#include <memory>

#include "driver/compile.h"
#include "runtime_stub/onnx2cpp_runtime.h"

namespace onnx2cpp::driver {

/// A model for a GPU, compiled by the system's compiler, loaded into this process and created on the device.
class GpuLibrary {
 public:
  /// The weights must be in a file. Throws UsageError without a compiler or a device.
  explicit GpuLibrary(const Compilation& compiled);
  ~GpuLibrary();
  GpuLibrary(const GpuLibrary&) = delete;
  GpuLibrary& operator=(const GpuLibrary&) = delete;

  /// The state stays on the device. `context.state` holds only a count of calls, so that zero is a reset.
  onnx2cpp_status invoke(const onnx2cpp_context& context, const void* const* inputs, void* const* outputs,
                         int64_t* dims);

 private:
  template <typename Function>
  Function* function(const char* suffix) const;
  void follow_state(void* state);
  void require_device(onnx2cpp_status status) const;

  std::string name_;
  std::string target_;
  bool has_state_;
  std::unique_ptr<void, int (*)(void*)> library_;
  std::string message_;
  onnx2cpp_context context_{};
  onnx2cpp_status (*invoke_)(const onnx2cpp_context*, const void* const*, void* const*, int64_t*);
  uint64_t calls_ = 0;
};

}  // namespace onnx2cpp::driver
