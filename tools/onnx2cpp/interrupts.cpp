#include "tools/onnx2cpp/interrupts.h"

namespace onnx2cpp::cli {
namespace {

volatile std::sig_atomic_t waiting_signal = 0;

void defer(int signal) {
  waiting_signal = signal;
  std::signal(signal, SIG_DFL);
}

}  // namespace

DeferredInterrupts::DeferredInterrupts() {
  for (size_t i = 0; i < kSignals.size(); ++i) {
    handlers_[i] = std::signal(kSignals[i], defer);
    if (handlers_[i] == SIG_IGN) std::signal(kSignals[i], SIG_IGN);  // As under nohup.
  }
}

DeferredInterrupts::~DeferredInterrupts() {
  for (size_t i = 0; i < kSignals.size(); ++i) std::signal(kSignals[i], handlers_[i]);
  if (is_waiting()) std::raise(waiting_signal);
}

bool DeferredInterrupts::is_waiting() { return waiting_signal != 0; }

}  // namespace onnx2cpp::cli
