#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <catch2/catch_test_macros.hpp>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "codegen/cpp/cpp_printer.h"
#include "codegen/llvm/llvm_backend.h"
#include "runtime_stub/onnx2cpp_runtime.h"
#include "tests/unit/backend/harness.h"
#include "tests/unit/backend/runner/guarded_bytes.h"
#include "tests/unit/backend/runner/test_context.h"

namespace onnx2cpp::kernel::test {
namespace {

namespace fs = std::filesystem;

/// The path that CMake found, quoted for the shell, or nothing.
std::string tool(const std::string& path) { return path.ends_with("NOTFOUND") ? "" : "'" + path + "'"; }

void write_file(const fs::path& path, const std::string& bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

std::string read_file(const fs::path& path) {
  return (std::ostringstream() << std::ifstream(path, std::ios::binary).rdbuf()).str();
}

Outcome run_in_jit(const Module& module, const Route& route, const std::string& input, std::string output) {
  const Jit jit(module, find_target(route.target));
  const GuardedBytes guarded(input.data(), input.size());
  const void* inputs = guarded.data();
  void* outputs = output.data();
  onnx2cpp_context context{};
  if (route.has_hook) add_hook(context);
  using Invoke = onnx2cpp_status(const onnx2cpp_context*, const void* const*, void* const*, int64_t*);
  const int status = reinterpret_cast<Invoke*>(jit.entry())(&context, &inputs, &outputs, nullptr);
  return {status, std::move(output)};
}

std::string arm_flags(const Target& target) {
  // GCC 12 does not know the Cortex-M85, whose instructions are the M55's.
  return fmt::format("-mcpu={} -mfloat-abi={} {}", target.has("mve.fp") ? "cortex-m55" : target.name,
                     target.has_fpu ? "hard" : "soft", target.has("neon") ? "-mfpu=neon-vfpv4" : "-mthumb");
}

/// The cross compiler is left out where its emulator is missing, so that the test is skipped.
Route emulated_route(const Target& target) {
  const auto gcc_for = [](const std::string& path, const std::string& qemu) {
    return (tool(qemu).empty() ? "" : tool(path)) + " -O2 ";
  };
  Route route{Route::Kind::Cpp, target.name};
  if (target.is_microcontroller()) {
    const std::string board = fmt::format("'{}/samples/cortex_m/board'", ONNX2CPP_SOURCE_DIR);
    route.compiler = gcc_for(ONNX2CPP_TEST_CORTEX_M_GCC, ONNX2CPP_TEST_QEMU_SYSTEM) + "-fno-exceptions " +
                     arm_flags(target);
    route.linker = fmt::format(
        "{0} --specs=rdimon.specs -T {1}/board.ld $({1}/run --link-flag {2}) "
        "-I'{3}/tools/emulation/cortex_m' "
        "-x c {1}/start.c -x none",
        route.compiler, board, target.name, ONNX2CPP_SOURCE_DIR);
    route.emulator = fmt::format("{}/run {}", board, target.name);
    return route;
  }
  if (target.architecture == Architecture::Wasm) {
    const bool can_run = !tool(ONNX2CPP_TEST_NODE).empty() && !tool(ONNX2CPP_TEST_WASI_LIBC).empty();
    route.compiler = (can_run ? clang() : "") + " -O2 --target=wasm32 -msimd128 -ffreestanding";
    route.linker = fmt::format(
        "{} --target=wasm32-wasi -Wno-deprecated -nostdlib++ -fno-exceptions -I'{}/tools/emulation/cortex_m'",
        can_run ? clang() : "", ONNX2CPP_SOURCE_DIR);
    route.emulator = fmt::format("{} --no-warnings '{}/tools/emulation/wasi.mjs'", tool(ONNX2CPP_TEST_NODE),
                                 ONNX2CPP_SOURCE_DIR);
    return route;
  }
  if (target.is_32_bit()) {
    route.compiler = gcc_for(ONNX2CPP_TEST_ARMV7_GCC, ONNX2CPP_TEST_QEMU_ARM) + arm_flags(target);
    route.emulator = tool(ONNX2CPP_TEST_QEMU_ARM) + " -cpu cortex-a7";
  } else {
    route.compiler = gcc_for(ONNX2CPP_TEST_AARCH64_GCC, ONNX2CPP_TEST_QEMU);
    route.emulator = tool(ONNX2CPP_TEST_QEMU) + (target.has("i8mm")      ? " -cpu max,sve256=on"
                                                 : target.has("dotprod") ? " -cpu cortex-a76"
                                                                         : " -cpu cortex-a53");
  }
  route.linker = route.compiler + " -static";
  return route;
}

}  // namespace

std::string gcc() { return tool(ONNX2CPP_TEST_GCC); }
std::string clang() { return tool(ONNX2CPP_TEST_CLANG); }

void require_tool(const std::string& command) {
  if (!command.starts_with(' ')) return;
  INFO("ONNX2CPP_REQUIRE_ALL forbids skipping for want of a compiler or emulator");
  REQUIRE(std::getenv("ONNX2CPP_REQUIRE_ALL") == nullptr);
  SKIP("a compiler or emulator is not installed");
}

std::vector<Route> routes_for(const std::string& target) {
  const Target found = find_target(target);
  if (found.architecture == Architecture::X86 || runs_here(found)) {
    return {{Route::Kind::Jit, target}, {Route::Kind::Cpp, target, gcc() + " -O2"}};
  }
  const Route source = emulated_route(found);
  Route object = source;
  object.kind = Route::Kind::Object;
  return {object, source};
}

Route clang_route_for(const std::string& target) {
  const Target found = find_target(target);
  Route route = emulated_route(found);
  route.compiler =
      fmt::format("{} -O2 -ffreestanding -fno-exceptions {} --target={} {}", clang(),
                  found.is_microcontroller() ? "-fshort-enums" : "", found.triple, arm_flags(found));
  return route;
}

Outcome run(const Module& module, const Route& route, const std::string& input, std::string output) {
  const Target target = find_target(route.target);
  if (route.emulator.empty() && !runs_here(target)) SKIP("this CPU cannot run " << target.name);
  if (route.kind == Route::Kind::Jit) return run_in_jit(module, route, input, std::move(output));
  const std::string& linker = route.linker.empty() ? route.compiler : route.linker;
  require_tool(route.compiler);
  require_tool(linker);

  // The folder stays if the program does not build.
  const fs::path folder = fs::temp_directory_path() / fmt::format("onnx2cpp_backend_{}", getpid());
  fs::remove_all(folder);
  fs::create_directories(folder);
  if (route.kind == Route::Kind::Object) {
    write_file(folder / "subject.o", compile_object(module, target, {}));
  } else {
    write_file(folder / "subject.cpp", print_cpp(module, target));
    if (!module.weights.empty()) {
      std::ofstream file(folder / "subject_weights.cpp");
      print_cpp_weights(module, file);
    }
  }
  write_file(folder / "input", input);
  write_file(folder / "output", output);
  const auto shell = [&](const std::string& command) {
    // NOLINTNEXTLINE(bugprone-command-processor)
    return std::system(fmt::format("cd '{}' && {}", folder.string(), command).c_str());
  };
  const std::string runner = fmt::format("'{}/tests/unit/backend/runner'", ONNX2CPP_SOURCE_DIR);
  const std::string includes = fmt::format("-I'{0}' -I'{0}/runtime_stub' -I{1}", ONNX2CPP_SOURCE_DIR, runner);
  std::string build = fmt::format("{} {} subject*.o {}/main.cpp -o program", linker, includes, runner);
  if (route.kind == Route::Kind::Cpp)
    build = fmt::format("{} -std=c++11 {} {} -c subject*.cpp && {}", route.compiler, kStrictFlags, includes,
                        build);
  INFO("in " << folder << ": " << build);
  REQUIRE(shell(build) == 0);
  const int status = shell(route.emulator + " ./program input output" + (route.has_hook ? " hook" : ""));
  REQUIRE(WIFEXITED(status));
  Outcome outcome{WEXITSTATUS(status), read_file(folder / "output")};
  fs::remove_all(folder);
  return outcome;
}

}  // namespace onnx2cpp::kernel::test
