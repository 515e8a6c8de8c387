#include <catch2/catch_test_macros.hpp>

#include "tests/unit/backend/cases.h"

namespace onnx2cpp::kernel::test {
namespace {

std::vector<Case> all_cases(const std::string& name) {
  const Target target = find_target(name);
  std::vector<Case> cases;
  add_arithmetic_cases(cases, target, target.architecture == Architecture::Generic);
  add_dot_cases(cases, target);
  add_fixed_point_cases(cases, target);
  add_math_cases(cases, target);
  add_movement_cases(cases, target);
  add_quantized_cases(cases, target);
  return cases;
}

void check_target(const std::string& name) { check(all_cases(name), routes_for(name)); }

void check_dot(const std::string& name) {
  std::vector<Case> cases;
  add_dot_cases(cases, find_target(name));
  check(cases, routes_for(name));
}

/// What the scalar Cortex-M targets select differently from generic.
std::vector<Case> integer_cases(const std::string& name) {
  const Target target = find_target(name);
  std::vector<Case> cases;
  add_dot_cases(cases, target);
  add_fixed_point_cases(cases, target);
  add_quantized_cases(cases, target);
  return cases;
}

void check_compiler(const std::string& name, const std::string& compiler) {
  check(all_cases(name), {{Route::Kind::Cpp, name, compiler}});
}

TEST_CASE("Every operation is right on generic") { check_target("generic"); }
TEST_CASE("Every operation is right on x86-64-v2") { check_target("x86-64-v2"); }
TEST_CASE("Every operation is right on x86-64-v3") { check_target("x86-64-v3"); }
TEST_CASE("Every operation is right on x86-64-v4") { check_target("x86-64-v4"); }
TEST_CASE("Every operation is right on aarch64") { check_target("aarch64"); }
TEST_CASE("Every operation is right with SVE") { check_target("neoverse-v1"); }
TEST_CASE("Every operation is right on cortex-a7") { check_target("cortex-a7"); }
TEST_CASE("Every operation is right on cortex-m55") { check_target("cortex-m55"); }
TEST_CASE("Every operation is right on wasm32") { check_target("wasm32"); }
TEST_CASE("Clang is right for Helium") { check(all_cases("cortex-m55"), {clang_route_for("cortex-m55")}); }
TEST_CASE("Dot is right with VNNI") { check_dot("icelake-server"); }
TEST_CASE("Dot is right with SDOT") { check_dot("cortex-a76"); }

TEST_CASE("Integer operations are right on scalar Cortex-M") {
  for (const char* name : {"cortex-m0", "cortex-m3", "cortex-m4"})
    check(integer_cases(name), routes_for(name));
}

// A dot hides a test, unless it is asked for: `test_backend [every_arm]`.
TEST_CASE("Every operation is right on all of 32-bit Arm, with Clang too", "[.][every_arm]") {
  for (const Target& target : all_targets()) {
    if (target.architecture != Architecture::Arm) continue;
    std::vector<Route> routes = routes_for(target.name);
    routes.push_back(clang_route_for(target.name));
    check(all_cases(target.name), routes);
  }
}

TEST_CASE("Scalar code has no undefined behaviour") {
  check_compiler("generic",
                 gcc() + " -O0 -fsanitize=undefined,float-cast-overflow -fno-sanitize-recover=all");
}

TEST_CASE("Clang compiles every operation without a warning") {
  for (const char* name : {"generic", "x86-64-v3", "icelake-server"}) check_compiler(name, clang() + " -O0");
}

TEST_CASE("Float32 math needs no library") {
  for (const char* name : {"generic", "x86-64-v3"}) {
    std::vector<Case> cases;
    add_math_cases(cases, find_target(name));
    const std::string only_libc = " -O0 -fno-exceptions -nodefaultlibs -Wl,--no-as-needed -lc";
    check(cases, {{Route::Kind::Cpp, name, gcc() + only_libc}});
  }
}

TEST_CASE("Math is right when the user compiles with -ffast-math") {
  std::vector<Case> cases;
  add_math_cases(cases, find_target("x86-64-v2"));
  // These are the parts of -ffast-math that do not also make the CPU flush denormals.
  const std::string flags = " -O2 -fassociative-math -fno-signed-zeros -fno-trapping-math -ffinite-math-only";
  for (Case& item : cases) item.any_zero = true;
  check(cases, {{Route::Kind::Cpp, "x86-64-v2", gcc() + flags}});
}

}  // namespace
}  // namespace onnx2cpp::kernel::test
