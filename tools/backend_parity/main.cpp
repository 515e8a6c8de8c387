// Times one float32 and one int8 matrix kernel through both back ends, on each x86 or Arm target that runs
// here.
//
// Usage: backend_parity [COMPILER]     The default is "g++ -O2".
#include <dlfcn.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <random>

#include "codegen/cpp/cpp_printer.h"
#include "codegen/ir/builder.h"
#include "codegen/llvm/llvm_backend.h"
#include "codegen/select/select.h"

namespace onnx2cpp::kernel {
namespace {

namespace fs = std::filesystem;

// The product of kRows x kDepth and kDepth x kColumns words. A word is one float, or four 8-bit integers.
constexpr int kRows = 96;
constexpr int kDepth = 256;
constexpr int kColumns = 128;

using Invoke = int32_t (*)(const void* context, const void* const* inputs, void* const* outputs,
                           int64_t* dims);

struct Tile {
  int rows;
  int vectors;
};

Tile choose_tile(const Target& target, Type type) {
  // Without a dot-product instruction, widened operands take registers too.
  const bool widens = type == Type::Int32 && !target.has("avx512vnni") && !target.has("dotprod");
  if (target.vector_registers == 32) return widens ? Tile{8, 2} : Tile{6, 4};
  return widens || !target.fused_multiply_add ? Tile{4, 2} : Tile{6, 2};
}

/// The right operand is in panels that are one tile wide.
Function matrix_kernel(const Target& target, Type type) {
  const Tile tile = choose_tile(target, type);
  const int lanes = target.max_lanes;
  const int width = tile.vectors * lanes;
  const ValueType vector = number(type, lanes);
  Builder kernel("product", Function::Role::Kernel);
  const Value x = kernel.parameter("x", const_pointer(type));
  const Value w = kernel.parameter("w", const_pointer(type));
  const Value y = kernel.parameter("y", pointer(type));
  const auto compute_tile = [&](const Dim& first_row, const Dim& panel) {
    Values sums;
    for (int i = 0; i < tile.rows * tile.vectors; ++i) {
      sums.push_back(kernel.variable(fmt::format("sum{}_{}", i / tile.vectors, i % tile.vectors),
                                     kernel.literal(vector, 0)));
    }
    kernel.loop("k", 0, kDepth, [&](const Dim& k) {
      Values weights;
      for (int v = 0; v < tile.vectors; ++v)
        weights.push_back(kernel.load(w, (panel * kDepth + k) * width + v * lanes, lanes));
      for (int i = 0; i < length(sums); ++i) {
        const Value a = kernel.splat(kernel.load(x, (first_row + i / tile.vectors) * kDepth + k), lanes);
        const Value b = weights[i % tile.vectors];
        kernel.assign(sums[i],
                      is_float(type) ? fma(a, b, sums[i]) : kernel.add(Op::Dot, vector, {sums[i], a, b}));
      }
    });
    for (int i = 0; i < length(sums); ++i) {
      kernel.store(y, (first_row + i / tile.vectors) * kColumns + panel * width + i % tile.vectors * lanes,
                   sums[i]);
    }
  };
  kernel.loop("panel", 0, kColumns / width, [&](const Dim& panel) {
    kernel.loop("tile", 0, kRows / tile.rows,
                [&](const Dim& index) { compute_tile(index * tile.rows, panel); });
  });
  return kernel.finish();
}

Module matrix_module(const Target& target, Type type) {
  Builder entry("parity_invoke", Function::Role::Entry, number(Type::Int32));
  entry.parameter("context", const_pointer(Type::UInt8));
  const Value inputs = entry.parameter("inputs", const_pointer(Type::UInt8));
  const Value outputs = entry.parameter("outputs", const_pointer(Type::UInt8));
  entry.parameter("dims", pointer(Type::Int64));
  entry.call("product", {},
             {entry.add(Op::LoadPointer, const_pointer(type), {inputs}, 0),
              entry.add(Op::LoadPointer, const_pointer(type), {inputs}, 1),
              entry.add(Op::LoadPointer, pointer(type), {outputs})});
  entry.add(Op::Return, {}, {entry.literal(number(Type::Int32), 0)});
  return select_instructions({.name = "parity", .functions = {matrix_kernel(target, type), entry.finish()}},
                             target);
}

/// Builds the C++ as a shared library, which stays loaded.
Invoke compile_cpp(const Module& module, const Target& target, const std::string& compiler,
                   const fs::path& folder) {
  fs::create_directories(folder);
  std::ofstream(folder / "parity.h") << "#include \"onnx2cpp_runtime.h\"\n";
  std::ofstream(folder / "parity.cpp") << print_cpp(module, target);
  const std::string command =
      fmt::format("cd '{}' && {} -shared -fPIC -I'{}/runtime_stub' parity.cpp -o parity.so", folder.string(),
                  compiler, ONNX2CPP_SOURCE_DIR);
  // NOLINTNEXTLINE(bugprone-command-processor)
  const bool is_built = std::system(command.c_str()) == 0;
  void* library = is_built ? dlopen((folder / "parity.so").c_str(), RTLD_NOW) : nullptr;
  if (library == nullptr) fail<UsageError>("this did not give a library: {}", command);
  fs::remove_all(folder);
  return reinterpret_cast<Invoke>(dlsym(library, "parity_invoke"));
}

struct alignas(64) Matrices {
  std::array<uint32_t, size_t{kRows} * kDepth> x;
  std::array<uint32_t, size_t{kDepth} * kColumns> w;
  std::array<uint32_t, size_t{kRows} * kColumns> y;

  /// The floats are small whole numbers, so every order of summing them gives the same result.
  explicit Matrices(Type type) {
    std::mt19937 random(1);
    const auto draw = [&] {
      return is_float(type) ? Scalar::from_int(type, static_cast<int>(random() % 15) - 7).bits : random();
    };
    std::ranges::generate(x, draw);
    std::ranges::generate(w, draw);
  }

  void run(Invoke invoke) {
    const std::array<const void*, 2> inputs = {x.data(), w.data()};
    void* output = y.data();
    invoke(nullptr, inputs.data(), &output, nullptr);
  }
};

int64_t multiply_words(Type type, uint32_t a, uint32_t b) {
  if (is_float(type)) return Scalar{type, a}.as_int() * Scalar{type, b}.as_int();
  int64_t sum = 0;
  for (int shift = 0; shift < 32; shift += 8)
    sum += static_cast<uint8_t>(a >> shift) * static_cast<int8_t>(b >> shift);
  return sum;
}

void check_product(Matrices& data, Invoke invoke, Type type, int panel_width) {
  data.y.fill(UINT32_MAX);
  data.run(invoke);
  for (int i = 0; i < length(data.y); ++i) {
    const int column = i % kColumns;
    int64_t sum = 0;
    for (int k = 0; k < kDepth; ++k) {
      const uint32_t weight =
          data.w[(column / panel_width * kDepth + k) * panel_width + column % panel_width];
      sum += multiply_words(type, data.x[i / kColumns * kDepth + k], weight);
    }
    ensure(Scalar{type, data.y[i]} == Scalar::from_int(type, sum), "a back end computed the wrong product");
  }
}

void compare(const Target& target, Type type, const std::string& compiler) {
  const Module module = matrix_module(target, type);
  const Jit jit(module, target);
  const fs::path folder = fs::temp_directory_path() /
                          fmt::format("backend_parity_{}_{}_{}", getpid(), target.name, name_of(type));
  const std::array invokes = {compile_cpp(module, target, compiler, folder),
                              reinterpret_cast<Invoke>(jit.entry())};
  const auto data = std::make_unique<Matrices>(type);
  for (const Invoke invoke : invokes)
    check_product(*data, invoke, type, choose_tile(target, type).vectors * target.max_lanes);

  // The two alternate, and each keeps its best run.
  const double operations = 2.0 * kRows * kDepth * kColumns * (is_float(type) ? 1 : 4);
  std::array<double, 2> speeds{};
  for (int round = 0; round < 1000; ++round) {
    const auto start = std::chrono::steady_clock::now();
    data->run(invokes[round % 2]);
    const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
    speeds[round % 2] = std::max(speeds[round % 2], operations / time.count());
  }
  fmt::print("{:<16}{:<9}{:>11.1f}{:>12.1f}{:>12.2f}\n", target.name, is_float(type) ? "float32" : "int8",
             speeds[0], speeds[1], speeds[1] / speeds[0]);
}

}  // namespace
}  // namespace onnx2cpp::kernel

int main(int argc, char** argv) try {
  using onnx2cpp::Type;
  fmt::print("{:<16}{:<9}{:>11}{:>12}{:>12}\n", "target", "type", "C++ GOP/s", "LLVM GOP/s", "LLVM / C++");
  for (const onnx2cpp::Target& target : onnx2cpp::all_targets()) {
    if (target.max_lanes == 1 || !runs_here(target)) continue;
    for (const Type type : {Type::Float32, Type::Int32})
      onnx2cpp::kernel::compare(target, type, argc > 1 ? argv[1] : "g++ -O2");
  }
  return 0;
} catch (const onnx2cpp::Error& error) {
  fmt::print(stderr, "backend_parity: {}\n", error.what());
  return 1;
}
