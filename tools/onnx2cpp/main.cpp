#include <fmt/format.h>

#include "onnx2cpp/error.h"
#include "tools/onnx2cpp/commands.h"
#include "tools/onnx2cpp/text.h"

namespace onnx2cpp::cli {
namespace {

ExitStatus run(int argc, const char* const* argv) {
  try {
    std::optional<Request> request = parse_command_line(argc, argv);
    return request ? execute(std::move(*request)) : ExitStatus::Success;
  } catch (const UsageError& error) {
    print_message("error", error.what());
    return ExitStatus::Usage;
  } catch (const ModelError& error) {
    print_message("error", error.what());
    return ExitStatus::BadModel;
  } catch (const std::bad_alloc&) {
    print_message("error", "the model needs more memory than this machine has. Give it smaller dimensions");
    return ExitStatus::BadModel;
  } catch (const std::exception& error) {
    print_message(
        "internal error",
        fmt::format("{}\nThis is a bug in onnx2cpp. Please report it, with the model and the options",
                    error.what()));
    return ExitStatus::Bug;
  }
}

}  // namespace
}  // namespace onnx2cpp::cli

int main(int argc, char** argv) { return static_cast<int>(onnx2cpp::cli::run(argc, argv)); }
