#include <fmt/format.h>

#include <csignal>
#include <cstdio>

#include "onnx2cpp/error.h"
#include "tools/onnx2cpp/commands.h"
#include "tools/onnx2cpp/text.h"

namespace onnx2cpp::cli {
namespace {

/// Only the importer knows the file, and later stages may fail too.
std::string naming(const std::string& model, const std::string& message) {
  return message.starts_with(model) ? message : fmt::format("{}: {}", model, message);
}

/// Results that did not reach standard output are no success, and no bug either.
ExitStatus execute_and_flush(Request request) {
  try {
    const ExitStatus status = execute(std::move(request));
    if (std::fflush(stdout) == 0) return status;
  } catch (const std::system_error&) {
    if (std::ferror(stdout) == 0) throw;
  }
  throw UsageError("cannot write to standard output. Check whether its disk is full");
}

ExitStatus run(int argc, const char* const* argv) {
  std::string model;
  try {
    std::optional<Request> request = parse_command_line(argc, argv);
    if (!request) return ExitStatus::Success;
    model = request->model;
    return execute_and_flush(std::move(*request));
  } catch (const UsageError& error) {
    print_message("error", error.what());
    return ExitStatus::Usage;
  } catch (const ModelError& error) {
    print_message("error", naming(model, error.what()));
    return ExitStatus::BadModel;
  } catch (const std::bad_alloc&) {
    print_message("error",
                  naming(model, "it needs more memory than this machine has. Give it smaller dimensions"));
    return ExitStatus::BadModel;
  } catch (const std::exception& error) {
    print_message(
        "internal error",
        fmt::format("{}\nThis is a bug in onnx2cpp. Please report it, with the model and the options",
                    naming(model, error.what())));
    return ExitStatus::Bug;
  }
}

}  // namespace
}  // namespace onnx2cpp::cli

int main(int argc, char** argv) {
  std::signal(SIGXFSZ, SIG_IGN);  // The write fails instead, and is cleaned up after.
  return static_cast<int>(onnx2cpp::cli::run(argc, argv));
}
