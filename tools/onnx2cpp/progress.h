#pragma once

#include <mutex>
#include <string>
#include <string_view>
#include <thread>

namespace onnx2cpp::cli {

/// While it lives, keeps a line on standard error that says what is being done. It waits for a second
/// first, erases the line at the end, and does nothing unless standard error is a terminal.
class Progress {
 public:
  Progress();
  void set(std::string_view activity);

 private:
  void show(const std::stop_token& stop);

  std::mutex mutex_;
  std::string activity_;
  std::jthread thread_;  ///< Last, so that it ends first.
};

}  // namespace onnx2cpp::cli
