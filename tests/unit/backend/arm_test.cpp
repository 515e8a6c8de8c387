// That 32-bit Arm gets the instructions that it has, and objects for the right system.
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "codegen/cpp/cpp_printer.h"
#include "codegen/llvm/llvm_backend.h"
#include "tests/unit/backend/harness.h"

namespace onnx2cpp::kernel::test {
namespace {

using Catch::Matchers::ContainsSubstring;

std::string source(const std::string& target, Type type, const std::function<Value(Value, Value)>& formula) {
  return print_cpp(module_of(target, type, formula), find_target(target));
}

Value requantize(Value sum, Value factor) {
  const Value scaled = apply(Op::MultiplyHigh, {sum, factor}) + 64;
  return apply(Op::Min, {apply(Op::Max, {scaled >> 7, -128}), 127});
}

Value multiply(Value a, Value b) { return a * b; }

TEST_CASE("Requantization is two instructions with the DSP extension") {
  CHECK_THAT(source("cortex-m4", Type::Int32, requantize),
             ContainsSubstring("onnx2cpp_ssat<8, 7>(") && ContainsSubstring("onnx2cpp_smmla(64, "));
  CHECK_THAT(source("cortex-m3", Type::Int32, requantize), ContainsSubstring("onnx2cpp_ssat<8, 7>("));
  CHECK_THAT(source("cortex-m55", Type::Int32, requantize), ContainsSubstring("vaddq_n_s32(vmulhq_s32("));
}

TEST_CASE("A Cortex-M0 requantizes without the compiler's library") {
  CHECK_THAT(source("cortex-m0", Type::Int32, requantize), !ContainsSubstring("int64_t("));
  CHECK_THAT(compile_object(module_of("cortex-m0", Type::Int32, requantize), find_target("cortex-m0"), {}),
             !ContainsSubstring("__aeabi_l"));
}

TEST_CASE("Helium takes a factor from a general register") {
  const auto by_scalar = [](Value a, Value b) { return fma(a.builder->extract(b, 1), a, b); };
  CHECK_THAT(source("cortex-m55", Type::Float32, by_scalar), ContainsSubstring("vfmaq_n_f32("));
  const auto spelled_out = [](Value a, Value b) { return b + a * a.builder->extract(b, 1); };
  CHECK_THAT(source("cortex-m55", Type::Int32, spelled_out), ContainsSubstring("vmlaq_n_s32("));
}

TEST_CASE("A CPU without caches does not prefetch") {
  const auto prefetch = [](Value a, Value /*unused*/) {
    a.builder->access(Op::Prefetch, {}, {a.builder, a.builder->function().parameters[0]}, 64);
    return a;
  };
  CHECK_THAT(source("cortex-m4", Type::Int32, prefetch), !ContainsSubstring("PREFETCH"));
  CHECK_THAT(source("cortex-a7", Type::Int32, prefetch), ContainsSubstring("PREFETCH"));
}

TEST_CASE("An Arm object suits its core and its float ABI") {
  const auto object = [](const std::string& target, const LlvmOptions& options) {
    return compile_object(module_of(target, Type::Float32, multiply), find_target(target), options);
  };
  const auto calls_helper = ContainsSubstring("__aeabi_fmul");
  CHECK_THAT(object("cortex-m0", {}), calls_helper);
  CHECK_THAT(object("cortex-m4", {}), !calls_helper);
  CHECK_THAT(object("cortex-m4", {.float_abi = "soft"}), calls_helper);
  CHECK_THAT(object("cortex-m4", {.float_abi = "softfp"}), !calls_helper);
  CHECK(object("cortex-m4", {"arm-none-eabi", "hard"}) ==
        object("cortex-m4", {"thumbv7em-none-eabi", "hard"}));
  CHECK(object("cortex-a7", {"arm-linux-gnueabihf"}) == object("cortex-a7", {}));
  CHECK_NOTHROW(object("cortex-a7", {"armv7a-linux-androideabi24"}));

  CHECK_THROWS_AS(object("cortex-m0", {.float_abi = "hard"}), UsageError);
  CHECK_THROWS_AS(object("cortex-m55", {.float_abi = "soft"}), UsageError);
  for (const char* triple :
       {"thumbv6m-none-eabi", "armv7a-linux-gnueabihf", "armeb-none-eabi", "aarch64-linux-gnu"})
    CHECK_THROWS_AS(object("cortex-m4", {triple}), UsageError);
  CHECK_THROWS_AS(object("cortex-a7", {"thumbv7em-none-eabi"}), UsageError);
}

}  // namespace
}  // namespace onnx2cpp::kernel::test
