#pragma once

#include <array>
#include <csignal>

namespace onnx2cpp::cli {

/// While it lives, Ctrl-C and its like wait, so that files are finished or removed first. A second one
/// does not wait.
class DeferredInterrupts {
 public:
  DeferredInterrupts();
  ~DeferredInterrupts();
  DeferredInterrupts(const DeferredInterrupts&) = delete;
  DeferredInterrupts& operator=(const DeferredInterrupts&) = delete;

  static bool is_waiting();

 private:
  static constexpr std::array kSignals = {SIGINT, SIGTERM, SIGHUP};
  std::array<void (*)(int), kSignals.size()> handlers_{};
};

}  // namespace onnx2cpp::cli
