#include "driver/gpu_library.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <system_error>

#include "driver/files.h"
#include "driver/gpu_files.h"
#include "runtime_stub/onnx2cpp_gpu.h"

namespace onnx2cpp::driver {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMessageBytes = 16384;

void run_compiler(std::vector<std::string> words, const char* variable, const fs::path& log) {
  std::vector<char*> arguments;
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT,
                                   S_IRUSR | S_IWUSR);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    fail<UsageError>(
        "running on a GPU needs a compiler, and {:?} cannot start: {}. Install it, or name it in {}",
        words[0], std::generic_category().message(error), variable);
  }
  int status = -1;
  waitpid(child, &status, 0);
  if (status != 0) fail<UsageError>("{:?} cannot compile the model:\n{}", words[0], read_file(log));
}

void* build_and_load(const Compilation& compiled) try {
  const Staging folder(fs::temp_directory_path());
  for (const auto& [name, contents] : gpu_files(compiled)) write_file(folder.path() / name, contents);
  // The loader knows a library by its path, even after the file has changed.
  static std::atomic<int> count = 0;
  const fs::path library = folder.path() / fmt::format("model{}.so", count++);
  const bool is_cuda = compiled.target.has("cuda");
  const char* const variable = is_cuda ? "CUDACXX" : "CXX";
  const char* const chosen = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe)
  const char* const usual = is_cuda ? "nvcc" : "c++";
  run_compiler({chosen != nullptr ? chosen : usual, "-O1", "-shared", is_cuda ? "-Xcompiler=-fPIC" : "-fPIC",
                is_cuda ? "-arch=native" : "-std=c++11", folder.path() / gpu_source_name(compiled), "-o",
                library, "-ldl"},
               variable, folder.path() / "log");
  void* const handle = dlopen(library.c_str(), RTLD_NOW);
  if (handle == nullptr)
    fail<UsageError>("cannot load the compiled model: {}", dlerror());  // NOLINT(concurrency-mt-unsafe)
  return handle;
} catch (const fs::filesystem_error& error) {
  fail<UsageError>("cannot build the model in the temporary folder: {}. Set TMPDIR", error.code().message());
}

}  // namespace

template <typename Function>
Function* GpuLibrary::function(const char* suffix) const {
  void* const address = dlsym(library_.get(), (name_ + suffix).c_str());
  ensure(address != nullptr, "a GPU model has all its functions");
  return reinterpret_cast<Function*>(address);
}

GpuLibrary::GpuLibrary(const Compilation& compiled)
    : name_(compiled.report.name),
      target_(compiled.target.name),
      has_state_(compiled.report.state_bytes > 0),
      library_(build_and_load(compiled), dlclose),
      message_(kMessageBytes, '\0'),
      invoke_(function<std::remove_pointer_t<decltype(invoke_)>>("_invoke")) {
  context_.weights = compiled.weights_file.data();
  const onnx2cpp_gpu_options options{.message = message_.data(), .message_bytes = message_.size()};
  const onnx2cpp_status status = function<onnx2cpp_status(onnx2cpp_context*, const onnx2cpp_gpu_options*)>(
      "_create")(&context_, &options);
  require_device(status);
  ensure(status == ONNX2CPP_OK, "a GPU model takes its own weights");
}

GpuLibrary::~GpuLibrary() { function<void(onnx2cpp_context*)>("_destroy")(&context_); }

void GpuLibrary::require_device(onnx2cpp_status status) const {
  if (status == ONNX2CPP_NO_DEVICE || status == ONNX2CPP_DEVICE_ERROR)
    fail<UsageError>("this machine cannot run code for the target {}: {}", target_, message_.c_str());
}

void GpuLibrary::follow_state(void* state) {
  uint64_t calls = 0;
  std::memcpy(&calls, state, sizeof calls);
  if (calls == 0) {
    function<onnx2cpp_status(const onnx2cpp_context*)>("_reset")(&context_);
    calls_ = 0;
  } else if (calls != calls_) {
    fail<UsageError>("the target {} keeps one state, and this needs an earlier one too. Use a CPU's target",
                     target_);
  }
  ++calls_;
  std::memcpy(state, &calls_, sizeof calls_);
}

onnx2cpp_status GpuLibrary::invoke(const onnx2cpp_context& context, const void* const* inputs,
                                   void* const* outputs, int64_t* dims) {
  if (has_state_) follow_state(context.state);
  onnx2cpp_context own = context;
  own.workspace = context_.workspace;
  const onnx2cpp_status status = invoke_(&own, inputs, outputs, dims);
  require_device(status);
  return status;
}

}  // namespace onnx2cpp::driver
