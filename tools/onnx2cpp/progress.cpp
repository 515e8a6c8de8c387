#include "tools/onnx2cpp/progress.h"

#include <fmt/format.h>
#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <cstdio>

namespace onnx2cpp::cli {

Progress::Progress() {
  if (isatty(STDERR_FILENO) != 0) thread_ = std::jthread([this](const std::stop_token& stop) { show(stop); });
}

void Progress::set(std::string_view activity) {
  const std::scoped_lock lock(mutex_);
  activity_ = activity;
}

void Progress::show(const std::stop_token& stop) {
  constexpr const char* kEraseLine = "\r\x1b[K";
  std::condition_variable_any never_notified;
  std::unique_lock lock(mutex_);
  int seconds = 0;
  while (!never_notified.wait_for(lock, stop, std::chrono::seconds(1), [&] { return stop.stop_requested(); }))
    std::fputs(fmt::format("{}onnx2cpp: {} ({} s)", kEraseLine, activity_, ++seconds).c_str(), stderr);
  if (seconds > 0) std::fputs(kEraseLine, stderr);
}

}  // namespace onnx2cpp::cli
