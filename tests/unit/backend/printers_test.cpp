#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <random>
#include <sstream>

#include "codegen/cpp/cpp_printer.h"
#include "codegen/llvm/llvm_backend.h"
#include "codegen/select/select.h"
#include "compiler/base/status.h"
#include "runtime_stub/onnx2cpp_runtime.h"
#include "tests/unit/backend/harness.h"

namespace onnx2cpp::kernel::test {
namespace {

using Catch::Matchers::ContainsSubstring;

Value dot(Value a, Value b) { return a.builder->add(Op::Dot, a.type(), {a, a, b}, 0); }
Value relu(Value a, Value /*unused*/) { return apply(Op::Max, {a, 0}); }

/// Whether the object has an AArch64 instruction whose bits under `mask` are `pattern`.
bool has_instruction(const std::string& object, uint32_t mask, uint32_t pattern) {
  for (size_t at = 0; at + 4 <= object.size(); at += 4) {
    uint32_t word = 0;
    object.copy(reinterpret_cast<char*>(&word), 4, at);
    if ((word & mask) == pattern) return true;
  }
  return false;
}

TEST_CASE("NEON multiplies by a lane") {
  const Target target = find_target("aarch64");
  const Module module = module_of("aarch64", Type::Float32, [](Value a, Value b) {
    return fma(a.builder->add(Op::SplatLane, a.type(), {b}, 3), a, b);
  });
  CHECK_THAT(print_cpp(module, target),
             ContainsSubstring("vfmaq_laneq_f32(") && !ContainsSubstring("DOT_PRODUCTS"));
  // FMLA Vd.4S, Vn.4S, Vm.S[3]
  CHECK(has_instruction(compile_object(module, target, {}), 0xffe0fc00, 0x4fa01800));
  CHECK(module.flags.empty());
}

TEST_CASE("Dot uses the CPU's own instruction") {
  const Target vnni = find_target("znver4");
  const Module x86 = module_of("znver4", Type::Int32, dot);
  CHECK_THAT(print_cpp(x86, vnni), ContainsSubstring("_mm512_dpbusd_epi32("));
  std::ostringstream text;
  llvm_printer(x86, vnni, {})(text);
  CHECK_THAT(text.str(), ContainsSubstring("vpdpbusd.512("));
  const Target neon = find_target("cortex-a76");
  const Module arm = module_of("cortex-a76", Type::Int32, dot);
  CHECK_THAT(print_cpp(arm, neon), ContainsSubstring("vdotq_s32("));
  // SDOT Vd.4S, Vn.16B, Vm.16B
  CHECK(has_instruction(compile_object(arm, neon, {}), 0xffe0fc00, 0x4e809400));
}

TEST_CASE("SDOT takes a lane, and the CPU is checked for it") {
  const Target target = find_target("cortex-a76");
  const Module module = module_of(target.name, Type::Int32, [](Value a, Value b) {
    return a.builder->add(Op::Dot, a.type(), {a, a.builder->add(Op::SplatLane, a.type(), {b}, 3), a}, 1);
  });
  CHECK_THAT(print_cpp(module, target),
             ContainsSubstring("vdotq_laneq_s32(") && ContainsSubstring("DOT_PRODUCTS"));
  // SDOT Vd.4S, Vn.16B, Vm.4B[3]
  CHECK(has_instruction(compile_object(module, target, {}), 0xffe0fc00, 0x4fa0e800));
  CHECK(module.flags.size() == 1);
  CHECK(module_of(target.name, Type::Float32, relu).flags.empty());
}

TEST_CASE("GCC schedules integer products only for in-order CPUs without dot products") {
  const auto is_scheduled = [](const std::string& name) {
    return print_cpp(module_of(name, Type::Int32, dot), find_target(name)).find("UNSCHEDULED") ==
           std::string::npos;
  };
  for (const char* name : {"aarch64", "cortex-a53"}) CHECK(is_scheduled(name));
  for (const char* name : {"x86-64-v3", "cortex-a55", "cortex-a76", "neoverse-v1"})
    CHECK_FALSE(is_scheduled(name));
}

TEST_CASE("Rounding to an integer is one instruction") {
  const auto source = [](const std::string& target, Op conversion) {
    const Module module = module_of(target, Type::Float32, [=](Value a, Value /*unused*/) {
      const Value whole = a.builder->convert(conversion, apply(Op::Round, {a}), Type::Int32);
      return a.builder->convert(Op::Bitcast, whole, Type::Float32);
    });
    return print_cpp(module, find_target(target));
  };
  CHECK_THAT(source("x86-64-v3", Op::Truncate), ContainsSubstring("_mm256_cvtps_epi32(_mm256_loadu_ps(x))"));
  CHECK_THAT(source("aarch64", Op::Cast), ContainsSubstring("vcvtnq_s32_f32(vld1q_f32(x))"));
}

TEST_CASE("Float16 is widened by the CPU's own instruction") {
  const auto widen = [](Value a, Value /*unused*/) {
    const Value x{a.builder, a.builder->function().parameters[0]};
    const Value halves = a.builder->access(Op::Offset, const_pointer(Type::UInt16), x, 0);
    return a.builder->access(Op::LoadHalf, a.type(), halves, 0);
  };
  for (const auto& [name, intrinsic] : {std::pair("x86-64-v3", "_mm256_cvtph_ps("),
                                        {"x86-64-v4", "_mm512_cvtph_ps("},
                                        {"aarch64", "vcvt_f32_f16("}}) {
    CHECK_THAT(print_cpp(module_of(name, Type::Float32, widen), find_target(name)),
               ContainsSubstring(intrinsic));
  }
  for (const char* name : {"generic", "x86-64-v2", "x86-64-v3", "x86-64-v4", "aarch64"}) {
    CHECK_THAT(compile_object(module_of(name, Type::Float32, widen), find_target(name), {}),
               !ContainsSubstring("extendhf") && !ContainsSubstring("h2f"));
  }
}

TEST_CASE("A maximum with a literal is one instruction") {
  CHECK_THAT(
      print_cpp(module_of("x86-64-v3", Type::Float32, relu), find_target("x86-64-v3")),
      ContainsSubstring("_mm256_storeu_ps(y, _mm256_max_ps(_mm256_set1_ps(0.0f), _mm256_loadu_ps(x)));"));
}

TEST_CASE("A CPU that lacks the target's instructions gives a status") {
  const Module module = module_of("cortex-a76", Type::Int32, dot);
  for (Route route : routes_for("aarch64")) {
    if (route.emulator.empty()) SKIP("this needs an emulated CPU");
    route.target = "cortex-a76";
    CHECK(run(module, route, std::string(32, 1), std::string(16, 0)).status ==
          static_cast<int>(Status::UnsupportedCpu));
  }
}

TEST_CASE("A triple must fit the target") {
  const Module module = module_of("x86-64-v3", Type::Float32, relu);
  const Target target = find_target("x86-64-v3");
  CHECK_THROWS_AS(compile_object(module, target, {.triple = "aarch64-linux-gnu"}), UsageError);
  CHECK_THROWS_AS(compile_object(module, target, {.triple = "nonsense"}), UsageError);
  CHECK_THROWS_AS(compile_object(module, target, {.float_abi = "soft"}), UsageError);
  CHECK(compile_object(module, target, {}) == compile_object(module, target, {.triple = "x86_64-linux-gnu"}));
  const Module plain = module_of("generic", Type::Float32, [](Value a, Value b) { return a * b; });
  const auto calls_helper = [&](const char* abi) {
    const std::string object = compile_object(plain, find_target("generic"), {"thumbv7em-none-eabi", abi});
    return object.find("__aeabi_fmul") != std::string::npos;
  };
  CHECK(calls_helper("soft"));
  CHECK_FALSE(calls_helper("hard"));
}

TEST_CASE("Weights keep their bytes and alignment") {
  // Random bytes, then a stretch with no zero that is longer than any literal, and an end that is not zero.
  std::mt19937 random(1);
  std::string weights;
  for (int i = 0; i < 150000; ++i) weights += static_cast<char>(random());
  weights += std::string(
                 "?\?/\0"
                 "1\0\0\"\\",
                 9) +
             std::string(70000, '\xff') + std::string(3, '\0') + "end";
  Module module{.name = "subject"};
  for (const char byte : weights) module.weights.push_back(static_cast<std::byte>(byte));
  add_entry(module, [&](Builder& entry, Value, Value output) {
    const Value data =
        entry.add({.op = Op::Global, .type = const_pointer(Type::UInt8), .name = module.weights_symbol()});
    entry.loop("i", 0, length(weights), [&](const Dim& i) { entry.store(output, i, entry.load(data, i)); });
    const Value excess = entry.add(Op::Address, number(Type::Index), {data}) & (kAlignment - 1);
    entry.store(output, length(weights), entry.convert(Op::Cast, excess, Type::UInt8));
  });
  std::vector<Route> routes = routes_for("generic");
  routes.push_back({Route::Kind::Object, "generic", gcc() + " -O0"});
  routes.push_back({Route::Kind::Cpp, "generic", clang() + " -O0"});
  for (const Route& route : routes) {
    const Module selected = select_instructions(module, find_target("generic"));
    CHECK((run(selected, route, "-", std::string(weights.size() + 1, 1)).output == weights + '\0'));
  }
}

TEST_CASE("Names and comments from a model stay harmless") {
  const std::vector<std::string> hints = {"int",     "NULL", "size_t", "linux", "__x", "subject_invoke",
                                          "float_2", "x",    "x",      "v0"};
  Builder kernel("float", Function::Role::Kernel);
  const Value output = kernel.parameter("float", pointer(Type::UInt8));
  kernel.parameter("unused", const_pointer(Type::UInt8));
  Value sum = kernel.literal(number(Type::UInt8), 0);
  for (const std::string& hint : hints) sum = kernel.variable(hint, sum + 1);
  kernel.variable("never_read", sum);
  for (const char* text :
       {"ends in \\", "ends in ?\?/", "two\nlines\r#error", "\xe2\x80\xae reversed \xff"}) {
    kernel.comment(text);
    kernel.assign(sum, sum + 1);
  }
  kernel.store(output, 0, sum);
  Module module{.name = "subject", .functions = {kernel.finish()}};
  module.functions[0].comment = {"\\", "*/ \n"};
  add_entry(module,
            [](Builder& entry, Value input, Value bytes) { entry.call("float", {}, {bytes, input}); });
  for (const Route& route : routes_for("x86-64-v2")) {
    CHECK(run(select_instructions(module, find_target(route.target)), route, "-", "-").output == "\x0e");
  }
}

TEST_CASE("Values keep what their variables and memory held") {
  Case item{.name = "order", .inputs = {{Scalar::from_int(Type::UInt32, 3)}}};
  for (const int x : {4, 3, 3, 6, 30}) item.expected.emplace_back(Scalar::from_int(Type::UInt32, x));
  item.body = [](Builder& kernel, const Values& inputs, Value y) {
    const Value x = kernel.load(inputs[0], 0);
    const Value variable = kernel.variable("variable", x);
    const Value next = variable + 1;
    const Value same = apply(Op::Abs, {variable});
    kernel.assign(variable, x * 10);
    kernel.store(y, 0, x);
    const Value old = kernel.load(y, 0);
    kernel.store(y, 0, next);
    kernel.store(y, 1, same);
    kernel.store(y, 2, old);
    const Value end = kernel.variable("end", kernel.convert(Op::Cast, x, Type::Index));
    kernel.loop("i", kernel.index(0), end, 1, [&](Value) { kernel.assign(end, end + 1); });
    kernel.store(y, 3, kernel.convert(Op::Cast, end, Type::UInt32));
    kernel.store(y, 4, variable);
  };
  check({item}, routes_for("generic"));
}

TEST_CASE("The JIT calls a hook") {
  Builder driver("report", Function::Role::Driver);
  const Value context = driver.parameter("context", const_pointer(Type::UInt8));
  const auto field = [&](ContextField which) {
    return driver.add(Op::LoadPointer, pointer(Type::UInt8), {context}, static_cast<int>(which));
  };
  driver.add(
      Op::CallHook, {},
      {field(ContextField::Profile), field(ContextField::User), driver.literal(number(Type::Int32), 7)});
  const Target target = find_target("native");
  const Jit jit(select_instructions({.name = "subject", .functions = {driver.finish()}}, target), target);
  int32_t reported = 0;
  const onnx2cpp_context given{
      .profile = [](void* user, int32_t layer) { *static_cast<int32_t*>(user) = layer; }, .user = &reported};
  reinterpret_cast<void (*)(const onnx2cpp_context*)>(jit.entry())(&given);
  CHECK(reported == 7);
}

}  // namespace
}  // namespace onnx2cpp::kernel::test
