// What the builder and the passes remove. `kernels_test.cpp` checks that results stay the same.
#include <algorithm>
#include <catch2/catch_test_macros.hpp>

#include "codegen/kernels/program.h"
#include "compiler/passes/pipeline.h"
#include "tests/unit/compiler/support.h"

namespace onnx2cpp::testing {
namespace {

using namespace ir;

constexpr Window kSame3{.size = 3, .before = 1, .after = 1};

Schedule schedule_of(Net& net, const Values& results, const passes::Options& options = {}) {
  return passes::schedule_graph(net.builder.finish(results), find_target("x86-64-v3"), options);
}

int64_t multiply_adds(const Schedule& schedule) {
  int64_t total = 0;
  for (const Stage& stage : stages_of(schedule)) total += stage.multiply_adds();
  return total;
}

int64_t constant_bytes(const Schedule& schedule) {
  int64_t total = 0;
  for (const Buffer& buffer : schedule.buffers) total += std::ssize(buffer.values.bytes());
  return total;
}

Value channels_last(Value x) { return transpose(x, {0, 2, 3, 1}); }

int count_of(const Stage& stage, Op op) {
  return static_cast<int>(std::ranges::count_if(stage.formula, [&](const Expression& value) {
    return value.kind == Expression::Kind::Compute && value.op == op;
  }));
}

TEST_CASE("the builder folds constants, shares equal nodes and cancels views") {
  Net net;
  const Value x = net.input({2, 3, 4});
  CHECK(known_array(exp(net.weights({3})) + 1));
  CHECK(exp(x).node == exp(x).node);
  CHECK(transpose(transpose(x, {1, 2, 0}), {2, 0, 1}).node == x.node);
  CHECK(reshape(reshape(x, {4, 6}), {2, 3, 4}).node == x.node);
  CHECK(net.builder.finish({x}).nodes.size() == 1);
}

TEST_CASE("shape arithmetic stays symbolic") {
  Builder builder;
  const Dim n = Dim::symbol("n", 1, 64);
  const Value shape = builder.extents({2, n}, {2});
  CHECK(known_dims(concat({flip(shape, 0) * 3, shape + 1}, 0)) == std::vector<Dim>{3 * n, 6, 3, n + 1});
}

TEST_CASE("padding, BatchNormalization, an activation and a residual join their convolution") {
  Net net;
  const Value residual = transpose(net.input({1, 6, 6, 8}), {0, 3, 1, 2});
  Value x = net.input({1, 4, 6, 6});
  for (const int axis : {2, 3}) x = pad(x, axis, 1, 1, scalar_like(x, 0));
  x = net.convolve(x, 8, {.size = 3}) + net.weights({8, 1, 1});
  x = maximum(x * net.weights({8, 1, 1}) + net.weights({8, 1, 1}), 0) + residual;
  const std::vector<Stage> stages = stages_of(schedule_of(net, {channels_last(x)}));
  REQUIRE(stages.size() == 1);
  CHECK(stages[0].guards.size() == 2);
  CHECK(count_of(stages[0], Op::Mul) == 0);
  CHECK(count_of(stages[0], Op::Add) == 2);
}

TEST_CASE("padding that is not neutral stays") {
  Net net;
  const Value x = net.input({1, 1, 6, 6});
  const Value pooled = net.pool(Op::Max, pad(x, 2, 1, 1, scalar_like(x, 0)), {.size = 3});
  CHECK(stages_of(schedule_of(net, {pooled})).back().guards.empty());
}

TEST_CASE("a scale stays out of weights whose product is needed unscaled") {
  Net net;
  const Value product = matmul(net.input({4, 8}), net.weights({8, 8}));
  const std::vector<Stage> stages = stages_of(schedule_of(net, {product, product * net.weights({8})}));
  CHECK(std::ranges::count_if(stages, [](const Stage& stage) { return stage.reduction() >= 0; }) == 1);
}

TEST_CASE("producers write straight into concatenations, reshapes and outputs") {
  Net net;
  const Value x = net.input({1, 4, 6, 6});
  const auto head = [&](int64_t channels) {
    return sigmoid(reshape(channels_last(net.convolve(x, channels, kSame3)), {1, 18 * channels, 2}));
  };
  const Schedule schedule = schedule_of(net, {concat({head(4), head(6)}, 1)});
  CHECK(stages_of(schedule).size() == 2);
  CHECK(schedule.workspace_bytes == 0);
}

TEST_CASE("flattening before a product copies nothing") {
  Net net;
  const Value features = net.convolve(net.input({1, 4, 6, 6}), 8, kSame3);
  CHECK(stages_of(schedule_of(net, {matmul(reshape(features, {1, 288}), net.weights({288, 10}))})).size() ==
        2);
}

TEST_CASE("a chain of layers reuses two buffers, and equal layers share a kernel") {
  Net net;
  Value x = net.input({1, 16, 8, 8});
  for (int layer = 0; layer < 8; ++layer) x = net.convolve(x, 16, {});
  const Schedule schedule = schedule_of(net, {channels_last(x)});
  CHECK(schedule.workspace_bytes == 2 * 16 * 8 * 8 * 4);

  const Signature signature{{{"x", ElementType::Float32, {}}}, {{"y", ElementType::Float32, {}}}};
  const kernel::Program program = kernel::generate_program(
      std::array{kernel::Variant{find_target("x86-64-v3"), schedule}}, signature, {"net"});
  CHECK(program.layers.size() == 8);
  CHECK(program.layers[1].function == program.layers[7].function);
}

TEST_CASE("a ring holds just the rows under a window") {
  for (const int rows : {1, 3}) {
    Net net;
    const Value wide = net.convolve(net.input({1, 2, 40, 8}), 32, kSame3);
    const Value y = net.convolve(wide, 2, {.size = 3, .stride = 2, .dilation = 2});
    // The second layer takes one row of three, or two, at a time.
    CHECK(schedule_of(net, {channels_last(y)}, {.tile_rows = rows}).workspace_bytes ==
          (rows == 1 ? 5 : 7) * 8 * 32 * 4);
  }
}

TEST_CASE("a ring before a stride holds no more rows than one after it") {
  Net net;
  Value x = net.convolve(net.input({1, 2, 64, 16}), 32, kSame3);
  x = net.convolve(x, 32, kSame3);
  for (int layer = 0; layer < 2; ++layer) x = net.convolve(x, 2, {.size = 2, .stride = 2});
  const Schedule schedule = schedule_of(net, {channels_last(x)}, {.optimize = Optimize::Ram});
  CHECK(schedule.workspace_bytes <= ((3 + 2) * 16 * 32 + 16 * 8 * 2 * 2) * 4);
}

TEST_CASE("for less RAM, a result replaces its operand, and branches run one after the other") {
  const auto workspace = [](int branches) {
    Net net;
    const Value x = net.input({1024});
    Values wide;
    for (int i = 0; i < branches; ++i) wide.push_back(exp(x + i));
    for (Value& each : wide) each = each / reduce(Op::Max, each, {0}, true);
    for (Value& each : wide) each = reduce(Op::Add, each * flip(each, 0), {0}, true);
    return schedule_of(net, wide, {.optimize = Optimize::Ram}).workspace_bytes;
  };
  CHECK(workspace(1) <= 1024 * 4 + kAlignment);
  CHECK(workspace(4) == workspace(1));
}

TEST_CASE("quantized layers keep 8-bit weights and store only codes") {
  Net net;
  net.quantizes_weights = true;
  const auto real = [](Value codes) { return cast(cast(codes, Type::Int32) - 3, Type::Float32) * 0.1; };
  const auto codes = [](Value x) {
    return cast(clip(apply(Op::Round, {x / 0.1}) + 3, -128, 127), Type::Int8);
  };
  const Value x = real(codes(net.convolve(real(net.input({1, 8, 6, 6}, Type::Int8)), 16, kSame3)));
  const Value y = real(codes(x + real(codes(net.convolve(x, 16, kSame3)))));
  const Schedule schedule = schedule_of(net, {codes(net.pool(Op::Add, y, kSame3) + x)});
  int products = 0;
  for (const Stage& stage : stages_of(schedule)) {
    CHECK(bytes_of(stage.formula.back().type) == 1);
    products += stage.reduction() >= 0 && stage.formula[stage.reduction()].multiplies_bytes ? 1 : 0;
  }
  CHECK(products == 2);
}

TEST_CASE("Winograd saves multiplications in two dimensions, and along a long dilated kernel") {
  Net square;
  CHECK(multiply_adds(schedule_of(square, {square.convolve(square.input({1, 32, 48, 48}), 32, kSame3)})) <
        48 * 48 * 32 * 32 * 9 / 3);
  Net line;
  const Value y =
      line.builder.contract(line.input({32, 2120}), line.weights({32, 32, 13}), {32, 2000}, {32, 13},
                            {axis(2), axis(1) + axis(3) * 10}, {axis(0), axis(2), axis(3)});
  CHECK(multiply_adds(schedule_of(line, {y})) < 2000 * 32 * 32 * 13 * 6 / 10);
}

TEST_CASE("constant channels are neither made nor read") {
  const auto work = [](bool has_dead_channels) {
    Net net;
    net.quantizes_weights = true;
    net.has_dead_channels = has_dead_channels;
    Value x = cast(net.input({1, 64, 6, 6}, Type::UInt8), Type::Float32);
    for (int layer = 0; layer < 4; ++layer) {
      const Value y =
          net.convolve(x, 64, {}) + net.builder.constant(net.values(Type::Float32, {64, 1, 1})) * 50;
      x = cast(cast(clip(apply(Op::Round, {y / 2}), 0, 255), Type::UInt8), Type::Float32);
    }
    return multiply_adds(schedule_of(net, {x}));
  };
  CHECK(work(true) < work(false) * 2 / 3);
}

TEST_CASE("narrow weights stay narrow") {
  for (const auto& [type, bytes] : {std::pair(WeightType::Float16, 2), {WeightType::Int8, 1}}) {
    Net net;
    const Value rows = take(net.weights({256, 256}), net.input({4}, Type::Int32), 0);
    CHECK(constant_bytes(schedule_of(net, {matmul(rows, net.weights({256, 256}))}, {.weight_type = type})) <=
          2 * 256 * 260 * bytes);
  }
  Net net;
  CHECK(constant_bytes(schedule_of(
            net, {matmul(net.input({1, 256}), net.blocked_weights(256, 256, 32, 4))})) < 256 * 256 * 3 / 4);
}

TEST_CASE("a quantized function of codes is a table") {
  Net net;
  const Value y = sigmoid(cast(net.input({512}, Type::UInt8), Type::Float32) * 0.02);
  const std::vector<Stage> stages =
      stages_of(schedule_of(net, {cast(clip(apply(Op::Round, {y / 0.004}), 0, 255), Type::UInt8)}));
  REQUIRE(stages.size() == 1);
  CHECK(count_of(stages[0], Op::Sigmoid) == 0);
}

TEST_CASE("channels that repeat over the picture are multiplied once") {
  Net net;
  const Value x = net.input({1, 16, 8, 8});
  const Value both = concat({broadcast_to(reduce(Op::Add, x, {2, 3}, true), x.shape()), x}, 1);
  CHECK(multiply_adds(schedule_of(net, {net.convolve(both, 16, {})})) == 65 * 16 * 16);
}

TEST_CASE("attention never holds all the scores of a head") {
  Net net;
  const Shape shape{4, 1000, 32};
  const Value scores = matmul(net.input(shape), transpose(net.input(shape), {0, 2, 1}));
  const Value powers = exp(scores - reduce(Op::Max, scores, {2}, true));
  const Value y = matmul(powers / reduce(Op::Add, powers, {2}, true), net.input(shape));
  CHECK(schedule_of(net, {y}).workspace_bytes < 1000 * 1000);
}

TEST_CASE("only the columns that are used are multiplied") {
  Net net;
  const Value spectrum = abs(matmul(net.input({4, 32}), net.weights({32, 100})) + net.weights({100}));
  const Schedule schedule = schedule_of(net, {slice(spectrum, 1, 10, 20) * slice(spectrum, 1, 15, 20)});
  CHECK(multiply_adds(schedule) == 4 * 32 * 25);
  CHECK(stages_of(schedule).size() == 2);
}

TEST_CASE("a cache grows in place") {
  Net net;
  const Value fresh = net.input({4, 1, 8});
  const Value cache = concat({net.input({4, Dim::symbol("past", 0, 15), 8}), exp(fresh)}, 1);
  const Schedule schedule = schedule_of(net, {reduce(Op::Add, cache, {1}, false), cache}, {.state_count = 1});
  CHECK(stages_of(schedule).size() == 2);
  CHECK(schedule.workspace_bytes == 0);
}

}  // namespace
}  // namespace onnx2cpp::testing
