#include <fmt/format.h>
#include <unistd.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <filesystem>

#include "codegen/cpp/cpp_printer.h"
#include "codegen/select/select.h"
#include "tests/unit/backend/harness.h"

namespace onnx2cpp::kernel::test {
namespace {

/// Each task appends `letters[first + task]` to a list whose length is its first byte.
Module module_with_tasks() {
  Builder task("append", Function::Role::Driver);
  const Value letters = task.parameter("letters", const_pointer(Type::UInt8));
  const Value first = task.parameter("first", number(Type::Index));
  const Value list = task.parameter("list", pointer(Type::UInt8));
  const Value position = task.convert(Op::Cast, task.parameter("task", number(Type::Int32)), Type::Index);
  const Value size = task.load(list, 0) + 1;
  task.store(list, 0, size);
  const Value letter = task.add(Op::Load, number(Type::UInt8), {letters, first + position});
  task.add(Op::Store, {}, {list, task.convert(Op::Cast, size, Type::Index), letter});

  Builder idle("idle", Function::Role::Driver);
  idle.parameter("task", number(Type::Int32));

  Module module{.name = "subject", .functions = {task.finish(), idle.finish()}};
  add_entry(module, [](Builder& entry, Value input, Value output) {
    const Value context{&entry, entry.function().parameters[0]};
    const auto count = [&](int tasks) { return entry.literal(number(Type::Int32), tasks); };
    entry.parallel("append", context, count(3), {input, entry.index(0), output});
    entry.parallel("append", context, count(0), {input, entry.index(0), output});
    entry.parallel("idle", context, count(2), {});
    // The tasks change the byte that their argument comes from.
    const Value size = entry.convert(Op::Cast, entry.load(output, 0), Type::Index);
    entry.parallel("append", context, count(2), {input, size, output});
  });
  return module;
}

TEST_CASE("Tasks run through the hook, or in turn without one") {
  std::vector<Route> routes = routes_for("generic");
  routes.push_back({Route::Kind::Cpp, "generic", clang() + " -O0"});
  routes.push_back(routes_for("aarch64").front());
  for (Route route : routes) {
    const Module module = select_instructions(module_with_tasks(), find_target(route.target));
    CHECK(run(module, route, "vwxyz", std::string(6, 0)).output == "\5vwxyz");
    route.has_hook = true;
    CHECK(run(module, route, "vwxyz", std::string(6, 0)).output == "\5xwvzy");
  }
}

TEST_CASE("A parallel call is one statement") {
  const Target target = find_target("generic");
  CHECK_THAT(print_cpp(select_instructions(module_with_tasks(), target), target),
             Catch::Matchers::ContainsSubstring("(context), 2, idle);"));
}

void check_pool(const std::string& compiler) {
  require_tool(compiler);
  const std::filesystem::path program =
      std::filesystem::temp_directory_path() / fmt::format("onnx2cpp_pool_{}", getpid());
  const std::string command = fmt::format(
      "{0} {1} -I'{2}/runtime_stub' '{2}/tests/unit/backend/runner/pool.c' -lpthread -o '{3}' && '{3}'",
      compiler, kStrictFlags, ONNX2CPP_SOURCE_DIR, program.string());
  INFO(command);
  CHECK(std::system(command.c_str()) == 0);  // NOLINT(bugprone-command-processor)
  std::filesystem::remove(program);
}

TEST_CASE("The pool works in C99 and in C++11") {
  check_pool(gcc() + " -O2 -x c -std=c99");
  check_pool(clang() + " -O0 -x c++ -std=c++11");
}

TEST_CASE("The pool has no data race") {
  check_pool(gcc() + " -O1 -x c -std=c99 -fsanitize=thread");
  // With no spinning, threads often sleep just as their state changes.
  check_pool(gcc() + " -O1 -x c -std=c99 -fsanitize=thread -DONNX2CPP_SPIN_MICROSECONDS=0");
}

}  // namespace
}  // namespace onnx2cpp::kernel::test
