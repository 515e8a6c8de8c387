#include "tests/unit/compiler/support.h"

#include <algorithm>
#include <cmath>

#include "codegen/kernels/program.h"
#include "codegen/llvm/llvm_backend.h"
#include "codegen/select/select.h"
#include "compiler/ir/evaluator.h"
#include "compiler/passes/pipeline.h"
#include "runtime_stub/onnx2cpp_runtime.h"

namespace onnx2cpp::testing {
namespace {

using namespace ir;

Shape windowed(Value x, const Dim& channels, const Window& window) {
  const auto extent = [&](int axis) {
    return floor_div(x.dim(axis) + window.before + window.after - (window.size - 1) * window.dilation - 1,
                     window.stride) +
           1;
  };
  return {x.dim(0), channels, extent(2), extent(3)};
}

IndexMap sliding(const Affine& channel, int first_tap, const Window& window) {
  const auto coordinate = [&](int i) {
    return axis(2 + i) * window.stride + axis(first_tap + i) * window.dilation - window.before;
  };
  return {axis(0), channel, coordinate(0), coordinate(1)};
}

/// Aligned memory whose surroundings are NaN, and must stay so.
class Guarded {
 public:
  explicit Guarded(int64_t size) : size_(size), bytes_(size + 3 * kMargin, kFill) {
    start_ = 2 * kMargin - static_cast<int64_t>(reinterpret_cast<uintptr_t>(bytes_.data()) % kAlignment);
  }
  std::byte* data() { return bytes_.data() + start_; }
  bool is_intact() const {
    const auto filled = [](std::byte each) { return each == kFill; };
    return std::all_of(bytes_.begin(), bytes_.begin() + start_, filled) &&
           std::all_of(bytes_.begin() + start_ + size_, bytes_.end(), filled);
  }

 private:
  static constexpr int64_t kMargin = 256;
  static constexpr std::byte kFill{0xFF};
  int64_t size_, start_;
  std::vector<std::byte> bytes_;
};

Port port_for(const Node& node) {
  for (const ElementType type : {ElementType::Float32, ElementType::Int32, ElementType::Int64,
                                 ElementType::Int8, ElementType::UInt8, ElementType::Bool}) {
    if (storage_type(type) == node.type) return {"port", type, node.shape};
  }
  bug("no port has this type");
}

std::string compare(const Array& actual, const Array& expected, bool rounds_otherwise) {
  int64_t spare_steps = rounds_otherwise ? 1 + expected.size() / 50 : 0;
  const std::vector<double> wanted = expected.to_doubles();
  double largest = 0;
  for (const double each : wanted)
    largest = std::isfinite(each) ? std::max(largest, std::abs(each)) : largest;
  const double tolerance = is_float(expected.type()) ? 2e-5 * largest + 1e-6 : 0;
  for (int64_t i = 0; i < expected.size(); ++i) {
    const double got = actual.at(i).as_double();
    if (is_integer(expected.type()) && std::abs(got - wanted[i]) == 1 && spare_steps-- > 0) continue;
    if (got != wanted[i] && !(std::abs(got - wanted[i]) <= tolerance) &&
        !(std::isnan(got) && std::isnan(wanted[i]))) {
      return fmt::format("element {} is {}, not {}", i, got, wanted[i]);
    }
  }
  return "";
}

/// The last task first, so that none can rely on an earlier one.
void run_backwards(void* /*user*/, void (*task)(void*, int32_t), void* closure, int32_t count) {
  while (count > 0) task(closure, --count);
}

struct Outcome {
  std::string fault;
  std::vector<Array> results;
};

Outcome compile_and_run(const Graph& graph, const Signature& signature, const Run& run, int threads,
                        const std::vector<Array>& arguments, std::vector<int64_t> dims,
                        const Evaluation& expected) {
  const Target host = find_target(run.target);
  Target target = run.planned_for.empty() ? host : find_target(run.planned_for);
  target.l1_bytes /= run.cache_divisor;
  target.l2_bytes /= run.cache_divisor;
  const kernel::Variant variant{target, passes::schedule_graph(graph, target,
                                                               {.tile_rows = run.tile_rows,
                                                                .threads = threads,
                                                                .weight_type = run.weight_type,
                                                                .optimize = run.optimize})};
  const kernel::Jit jit(
      kernel::select_instructions(
          kernel::generate_program(
              {&variant, 1}, signature,
              {.name = "net", .threads = threads, .favors_size = run.optimize == Optimize::Size})
              .module,
          host),
      host);

  std::vector<Guarded> memory;
  std::vector<void*> tensors;
  for (const Array& argument : arguments) {
    tensors.push_back(memory.emplace_back(std::ssize(argument.bytes())).data());
    std::ranges::copy(argument.bytes(), memory.back().data());
  }
  for (const Node* result : graph.results) {
    const size_t i = tensors.size() - arguments.size();
    const int64_t count =
        expected.status == Status::Ok ? expected.results[i].size() : element_count(result->shape).max();
    tensors.push_back(memory.emplace_back(count * bytes_of(result->type)).data());
  }
  onnx2cpp_context context{.workspace = memory.emplace_back(variant.schedule.workspace_bytes).data(),
                           .parallel_for = run_backwards};
  const auto invoke = reinterpret_cast<int32_t (*)(void*, void*, void*, int64_t*)>(jit.entry());
  const int32_t status = invoke(&context, tensors.data(), tensors.data() + arguments.size(), dims.data());

  if (!std::ranges::all_of(memory, &Guarded::is_intact)) return {"memory outside a tensor was written"};
  if (status != static_cast<int32_t>(expected.status)) return {fmt::format("the status is {}", status)};
  Outcome outcome;
  for (size_t i = 0; i < expected.results.size(); ++i) {
    const Array& actual =
        outcome.results.emplace_back(expected.results[i].type(), expected.results[i].shape());
    std::copy_n(memory[arguments.size() + i].data(), actual.bytes().size(), actual.bytes().begin());
  }
  return outcome;
}

}  // namespace

Array Net::values(Type type, const std::vector<int64_t>& shape) {
  Array array(type, shape);
  for (int64_t i = 0; i < array.size(); ++i) {
    const auto draw = static_cast<int64_t>(random_() % 2001) - 1000;
    array.set(i, is_float(type) ? Scalar::from_double(type, static_cast<double>(draw) / 1024)
                                : Scalar::from_int(type, draw));
  }
  return array;
}

Value Net::weights(const std::vector<int64_t>& shape) {
  if (!quantizes_weights) return builder.constant(values(Type::Float32, shape));
  const Array drawn = values(chance(4) ? Type::UInt8 : Type::Int8, shape);
  const int64_t zero = (drawn.type() == Type::UInt8 ? 128 : 0) + pick({0, 0, 0, 5});
  const int64_t row = drawn.size() / shape[0];
  for (int64_t channel = 0; has_dead_channels && channel < shape[0]; ++channel) {
    if (!chance(3))
      std::ranges::fill(drawn.bytes().subspan(channel * row, row), static_cast<std::byte>(zero));
  }
  const Value codes = builder.pin(builder.constant(drawn));
  return cast(cast(codes, Type::Int32) - zero, Type::Float32) * (1.0 / 256);
}

Value Net::blocked_weights(int64_t depth, int64_t columns, int64_t block, int bits) {
  const auto codes = [&](int64_t count) {
    return cast(builder.pin(builder.constant(values(Type::UInt8, {depth / block, count, columns})) &
                            ((1 << bits) - 1)),
                Type::Int32);
  };
  const Value centered = chance(2) ? codes(block) - codes(1) : codes(block) - (1 << (bits - 1));
  return reshape(cast(centered, Type::Float32) * weights({depth / block, 1, columns}), {depth, columns});
}

Value Net::convolve(Value x, int64_t channels, const Window& window) {
  const int64_t depth = x.dim(1).value();
  return builder.contract(x, weights({channels, depth, window.size, window.size}),
                          windowed(x, channels, window), {depth, window.size, window.size},
                          sliding(axis(4), 5, window), {axis(1), axis(4), axis(5), axis(6)});
}

Value Net::depthwise(Value x, const Window& window) {
  return builder.contract(x, weights({x.dim(1).value(), window.size, window.size}),
                          windowed(x, x.dim(1), window), {window.size, window.size},
                          sliding(axis(1), 4, window), {axis(1), axis(4), axis(5)});
}

Value Net::pool(Op combine, Value x, const Window& window) {
  return builder.reduce(combine, x, windowed(x, x.dim(1), window), {window.size, window.size},
                        sliding(axis(1), 4, window));
}

std::vector<Stage> stages_of(Schedule schedule) {
  std::vector<Stage> stages;
  for_each_stage(schedule.steps, [&](const Stage& stage) { stages.push_back(stage); });
  return stages;
}

std::string difference_from_evaluator(const Graph& graph, const Run& run) {
  Net seeded;
  Signature signature;
  std::vector<Array> arguments;
  std::map<std::string, Dim> symbols;
  for (const Node* parameter : graph.parameters) {
    signature.inputs.push_back(port_for(*parameter));
    std::vector<int64_t> shape;
    for (const Dim& extent : parameter->shape) {
      extent.collect_symbols(symbols);
      shape.push_back(extent.substitute(run.symbols).value());
    }
    arguments.push_back(seeded.values(parameter->type, shape));
  }
  for (const Node* result : graph.results) signature.outputs.push_back(port_for(*result));
  std::vector<int64_t> dims;
  for (const auto& [name, symbol] : symbols) {
    signature.dims.push_back({name, symbol, true});
    dims.push_back(run.symbols.at(name).value());
  }
  const Evaluation expected = evaluate(graph, arguments, run.symbols);

  const Outcome alone = compile_and_run(graph, signature, run, 1, arguments, dims, expected);
  if (!alone.fault.empty()) return alone.fault;
  for (size_t i = 0; i < expected.results.size(); ++i) {
    if (const std::string difference = compare(alone.results[i], expected.results[i], run.rounds_otherwise);
        !difference.empty())
      return fmt::format("result {}: {}", i, difference);
  }
  if (run.threads == 1) return "";
  const Outcome shared = compile_and_run(graph, signature, run, run.threads, arguments, dims, expected);
  return !shared.fault.empty() || shared.results == alone.results ? shared.fault
                                                                  : "threads change the results";
}

std::vector<std::string> runnable_targets() {
  std::vector<std::string> names;
  for (const char* name : {"generic", "x86-64-v2", "x86-64-v3", "x86-64-v4", "icelake-server", "aarch64"}) {
    if (runs_here(find_target(name))) names.emplace_back(name);
  }
  return names;
}

}  // namespace onnx2cpp::testing
