// Measures the worst error of each generated math function over all 2^32 float32 inputs.
//
// Usage: math_error [TARGET [FUNCTION...]]     The default is every function, on "native".
//
// Calling the C library for each input would take minutes, so it is called a few times for each block of
// neighbouring floats. The rest follow from those, to a thousandth of a float32's last place.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "codegen/ir/builder.h"
#include "codegen/llvm/llvm_backend.h"
#include "codegen/select/select.h"
#include "compiler/base/arithmetic.h"

namespace onnx2cpp::kernel {
namespace {

using ScalarOp = onnx2cpp::Op;

constexpr int kBlock = 1024;  // It divides a binade, so a block's floats are evenly spaced.
using Floats = std::array<float, kBlock>;
using Doubles = std::array<double, kBlock>;

constexpr std::array kFunctions = {ScalarOp::Exp,     ScalarOp::Expm1, ScalarOp::Log,  ScalarOp::Log1p,
                                   ScalarOp::Sigmoid, ScalarOp::Tanh,  ScalarOp::Erf,  ScalarOp::Sin,
                                   ScalarOp::Cos,     ScalarOp::Atan,  ScalarOp::Sqrt, ScalarOp::Floor,
                                   ScalarOp::Ceil,    ScalarOp::Round};

using Invoke = int32_t (*)(const void* context, const void* const* inputs, void* const* outputs,
                           int64_t* dims);

Module block_module(ScalarOp op, const Target& target) {
  const int lanes = target.max_lanes;
  Builder kernel("block", Function::Role::Kernel);
  const Value x = kernel.parameter("x", const_pointer(Type::Float32));
  const Value y = kernel.parameter("y", pointer(Type::Float32));
  kernel.loop("i", 0, kBlock / lanes, [&](const Dim& i) {
    kernel.store(y, i * lanes, kernel.compute(to_kernel_op(op), {kernel.load(x, i * lanes, lanes)}));
  });

  Builder entry("math_invoke", Function::Role::Entry, number(Type::Int32));
  entry.parameter("context", const_pointer(Type::UInt8));
  const Value inputs = entry.parameter("inputs", const_pointer(Type::UInt8));
  const Value outputs = entry.parameter("outputs", const_pointer(Type::UInt8));
  entry.parameter("dims", pointer(Type::Int64));
  entry.call("block", {},
             {entry.add(Op::LoadPointer, const_pointer(Type::Float32), {inputs}),
              entry.add(Op::LoadPointer, pointer(Type::Float32), {outputs})});
  entry.add(Op::Return, {}, {entry.literal(number(Type::Int32), 0)});
  return select_instructions({.name = "math", .functions = {kernel.finish(), entry.finish()}}, target);
}

class Reference {
 public:
  explicit Reference(ScalarOp op) : op_(op) {}

  void compute(const Floats& x, Doubles& y) {
    const auto each = [&](const auto& function) { std::ranges::transform(x, y.begin(), function); };
    switch (op_) {
      case ScalarOp::Sqrt: each([](double a) { return std::sqrt(a); }); break;
      case ScalarOp::Floor: each([](double a) { return std::floor(a); }); break;
      case ScalarOp::Ceil: each([](double a) { return std::ceil(a); }); break;
      case ScalarOp::Round: each([](double a) { return std::rint(a); }); break;
      default:
        if ((op_ == ScalarOp::Sin || op_ == ScalarOp::Cos) && std::isfinite(x[0])) {
          add_angles(x, y);
        } else if (!interpolate(x, y)) {
          each([&](double a) { return exact(a); });
        }
    }
  }

 private:
  double exact(double x) const { return compute_float(op_, x, x); }

  /// For monotonic functions: a cubic through four points, unless it misses the points between them.
  bool interpolate(const Floats& x, Doubles& y) const {
    constexpr int kThird = (kBlock - 1) / 3;
    const double a = exact(x[0]), d = exact(x[3 * kThird]);
    if (a == d || (std::isnan(a) && std::isnan(d))) {
      y.fill(a);
      return true;
    }
    const double b = exact(x[kThird]), c = exact(x[2 * kThird]);
    const double first = b - a, second = (c - 2 * b + a) / 2, third = (d - 3 * c + 3 * b - a) / 6;
    for (int i = 0; i < kBlock; ++i) {
      const double t = i * (1.0 / kThird);
      y[i] = a + t * (first + (t - 1) * (second + (t - 2) * third));
    }
    const double allowed = 0x1p-35 * std::min(std::abs(a), std::abs(d));
    return std::ranges::all_of(std::array{kThird / 2, kBlock / 2, 5 * kThird / 2},
                               [&](int i) { return std::abs(y[i] - exact(x[i])) <= allowed; });
  }

  void add_angles(const Floats& x, Doubles& y) {
    const double start = x[0], step = x[1] - start;
    if (step != step_) {
      step_ = step;
      for (int i = 0; i < kBlock; ++i) {
        sines_[i] = std::sin(i * step);
        cosines_[i] = std::cos(i * step);
      }
    }
    const double value = exact(start), slope = op_ == ScalarOp::Sin ? std::cos(start) : -std::sin(start);
    const double cancelled = 0x1p-16 * std::abs(value);
    int doubts = 0;
    for (int i = 0; i < kBlock; ++i) {
      y[i] = value * cosines_[i] + slope * sines_[i];
      doubts += std::abs(y[i]) < cancelled ? 1 : 0;
    }
    for (int i = 0; doubts > 0 && i < kBlock; ++i) {
      if (std::abs(y[i]) < cancelled) y[i] = exact(x[i]);
    }
  }

  ScalarOp op_;
  double step_ = 0;
  Doubles sines_{}, cosines_{};
};

/// In units of the last place of `exact` as a float32. Infinity counts as 2^128, and a wrong NaN as infinite.
inline double error_of(double actual, double exact) {
  const auto bounded = [](double x) { return x > 0x1p128 ? 0x1p128 : x < -0x1p128 ? -0x1p128 : x; };
  const int64_t exponent =
      std::clamp<int64_t>(std::bit_cast<int64_t>(std::abs(exact)) >> 52, 1023 - 126, 1023 + 127);
  const double error =
      std::abs(bounded(actual) - bounded(exact)) * std::bit_cast<double>((2046 + 23 - exponent) << 52);
  return std::isnan(error) ? (std::isnan(actual) && std::isnan(exact) ? 0 : HUGE_VAL) : error;
}

struct Worst {
  double error = 0;
  float at = 0;
};

/// For results of ordinary size, and for those below the least normal float.
std::array<Worst, 2> measure(ScalarOp op, const Target& target) {
  const Jit jit(block_module(op, target), target);
  const auto invoke = reinterpret_cast<Invoke>(jit.entry());
  Reference reference(op);
  alignas(64) Floats x, actual;
  alignas(64) Doubles exact;
  const void* input = x.data();
  void* output = actual.data();
  std::array<Worst, 2> worst;
  const auto is_tiny = [&](int i) { return std::abs(exact[i]) < 0x1p-126; };
  for (uint64_t first = 0; first >> 32 == 0; first += kBlock) {
    for (int i = 0; i < kBlock; ++i) x[i] = std::bit_cast<float>(static_cast<uint32_t>(first) + i);
    invoke(nullptr, &input, &output, nullptr);
    reference.compute(x, exact);
    const double normal = worst[0].error, tiny = worst[1].error;
    int64_t records = 0;
    for (int i = 0; i < kBlock; ++i)
      records += error_of(actual[i], exact[i]) > (is_tiny(i) ? tiny : normal) ? 1 : 0;
    for (int i = 0; records > 0 && i < kBlock; ++i) {
      Worst& record = worst[is_tiny(i) ? 1 : 0];
      const double error = error_of(actual[i], exact[i]);
      if (error > record.error) record = {error, x[i]};
    }
  }
  return worst;
}

int run(const std::vector<std::string_view>& arguments) {
  const Target target = find_target(arguments.empty() ? "native" : arguments[0]);
  if (!runs_here(target)) fail<UsageError>("this machine cannot run {}", target.name);
  fmt::println("{:<10}{:>8}{:>18}{:>24}", "Function", "ULP", "at", "ULP below 2^-126");
  for (const ScalarOp op : kFunctions) {
    if (arguments.size() > 1 && std::ranges::count(arguments, name_of(op)) == 0) continue;
    const auto [normal, tiny] = measure(op, target);
    fmt::println("{:<10}{:>8.2f}{:>18}{:>24.2f}", name_of(op), normal.error, normal.at, tiny.error);
    std::fflush(stdout);
  }
  return 0;
}

}  // namespace
}  // namespace onnx2cpp::kernel

int main(int argc, char** argv) {
  try {
    return onnx2cpp::kernel::run({argv + 1, argv + argc});
  } catch (const onnx2cpp::UsageError& error) {
    fmt::println(stderr, "math_error: {}", error.what());
    return 2;
  }
}
