// Seeded graphs with awkward sizes, through the passes, the generators and the JIT, against the evaluator.
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cstdlib>

#include "tests/unit/compiler/support.h"

namespace onnx2cpp::testing {
namespace {

using namespace ir;

/// A net whose extents are now and then known only at run time.
class Sample : public Net {
 public:
  using Net::Net;
  Run run;

  int64_t awkward() { return pick({1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 24, 31, 33, 50}); }

  Dim extent(int64_t value) {
    if (!chance(4)) return value;
    const std::string name = fmt::format("dim{}", run.symbols.size());
    run.symbols[name] = value;
    return Dim::symbol(name, 1, value + pick({1, 20}));
  }

  Window window() {
    const int64_t size = pick({1, 2, 3, 3, 3, 5});
    const int64_t dilation = pick({1, 1, 1, 2});
    const int64_t reach = (size - 1) * dilation;
    return {size, pick({1, 1, 1, 2, 3}), dilation, pick({reach / 2, reach / 2, reach, 0}),
            pick({(reach + 1) / 2, reach})};
  }

  /// An input whose axes lie in memory in any order.
  Value shuffled_input(Shape shape) {
    std::vector<int> order = natural_order(length(shape));
    const int a = static_cast<int>(pick({0, 1, 2, 3})) % length(shape);
    std::swap(order[a], order.back());
    std::swap(shape[a], shape.back());
    return transpose(input(shape), order);
  }

  /// With scales that are powers of two, the evaluator's float arithmetic is exact and codes must be equal.
  Value quantized(Value x, double scale, Value* stored = nullptr) {
    const Type type = chance(2) ? Type::Int8 : Type::UInt8;
    const int64_t least = type == Type::Int8 ? -128 : 0;
    const int64_t zero = least + pick({0, 0, 3, 128});
    const Value codes = cast(clip(apply(Op::Round, {x / scale}) + zero, least, least + 255), type);
    if (stored != nullptr) *stored = codes;
    return cast(cast(codes, Type::Int32) - zero, Type::Float32) * scale;
  }

  Value activate(Value x) {
    switch (pick({0, 1, 2, 3})) {
      case 0: return x;
      case 1: return maximum(x + weights({x.dim(1).value(), 1, 1}), 0);
      case 2: return x * sigmoid(x);
      default: return x * weights({x.dim(1).value(), 1, 1}) - 0.5;
    }
  }
};

void check_samples(int count, const std::function<Values(Sample&)>& build) {
  const std::vector<std::string> targets = runnable_targets();
  const char* more = std::getenv("ONNX2CPP_SAMPLE_FACTOR");
  for (int seed = 0; seed < count * (more != nullptr ? std::stoi(more) : 1); ++seed) {
    Sample sample(seed);
    Values results;
    try {
      results = build(sample);
    } catch (const ShapeError&) {
      continue;  // A window was larger than its input.
    }
    const Graph graph = sample.builder.finish(results);
    Run run = sample.run;
    if (run.target.empty()) run.target = targets[seed % targets.size()];
    if (sample.chance(5)) run.optimize = sample.chance(2) ? Optimize::Ram : Optimize::Size;
    run.tile_rows = static_cast<int>(sample.pick({0, 0, 1, 3}));
    run.cache_divisor = static_cast<int>(sample.pick({1, 16, 64}));
    INFO("seed " << seed << " on " << run.target << " in tiles of " << run.tile_rows << "\n"
                 << to_string(graph));
    CHECK_THAT(difference_from_evaluator(graph, run), Catch::Matchers::Equals(""));
  }
}

TEST_CASE("convolutions and pools") {
  check_samples(100, [](Sample& net) {
    Value x = net.shuffled_input({net.pick({1, 1, 1, 2}), net.awkward(), net.extent(net.pick({7, 12, 19})),
                                  net.extent(net.awkward() + 4)});
    for (int layer = 0; layer < 3; ++layer) {
      switch (net.pick({0, 0, 1, 1, 2, 3, 4})) {
        case 0: x = net.convolve(x, net.awkward(), net.window()); break;
        case 1: x = net.depthwise(x, net.window()); break;
        case 2: x = net.pool(net.chance(2) ? Op::Max : Op::Add, x, net.window()); break;
        case 3: x = x + net.convolve(x, x.dim(1).value(), {.size = 3, .before = 1, .after = 1}); break;
        default: x = concat({net.convolve(x, net.awkward(), {}), x}, 1); break;
      }
      x = net.activate(x * 0.25);
    }
    if (net.chance(4)) return Values{tanh(reduce(Op::Add, x, {2, 3}, false) * 0.01)};
    return Values{net.chance(2) ? x : transpose(x, {0, 2, 3, 1})};
  });
}

TEST_CASE("convolutions large enough for Winograd and for threads") {
  check_samples(30, [](Sample& net) {
    net.run.threads = static_cast<int>(net.pick({2, 3}));
    const auto same = [](int64_t size, int64_t dilation) {
      return Window{size, 1, dilation, (size - 1) * dilation / 2, size * dilation / 2};
    };
    const Value x = net.shuffled_input({net.pick({1, 1, 2}), net.pick({16, 19}),
                                        net.extent(net.pick({5, 45, 70})), net.extent(net.pick({14, 99}))});
    const Value first = net.activate(
        net.convolve(x, net.pick({8, 16, 24}), same(net.pick({3, 3, 5, 7}), net.pick({1, 1, 2}))) * 0.1);
    const Value second = net.chance(2) ? net.depthwise(first, net.window())
                                       : net.convolve(first, net.pick({4, 33}), same(3, 1));
    return net.chance(2) ? Values{second} : Values{first, second};
  });
}

TEST_CASE("attention") {
  check_samples(15, [](Sample& net) {
    net.run.threads = static_cast<int>(net.pick({1, 2}));
    const Shape shape{net.pick({1, 3, 8}), net.extent(net.pick({5, 50, 101})), net.pick({8, 20})};
    const Value scores = matmul(net.input(shape), transpose(net.input(shape), {0, 2, 1}));
    const Value powers = exp(scores - reduce(Op::Max, scores, {2}, true));
    return Values{matmul(powers / reduce(Op::Add, powers, {2}, true), net.input(shape))};
  });
}

TEST_CASE("narrow weights") {
  check_samples(40, [](Sample& net) {
    // The weights are multiples of 1/1024, which float16 holds exactly.
    net.run.weight_type = WeightType::Float16;
    const int64_t block = net.pick({8, 16, 32});
    const Value rows = net.input({net.extent(net.pick({1, 3, 20})), 3 * block});
    const Value picture = net.shuffled_input({1, net.awkward(), 5, net.awkward() + 4});
    return Values{matmul(rows, net.blocked_weights(3 * block, net.awkward(), block, net.chance(2) ? 4 : 8)),
                  matmul(rows, net.weights({3 * block, net.awkward()})),
                  net.depthwise(net.convolve(picture, net.awkward(), {}), {.size = 3, .before = 1}),
                  take(net.weights({9, 16 + net.awkward()}), net.input({5}, Type::Int32) % 9, 0)};
  });
}

TEST_CASE("16-bit codes, tables of codes and one-hot products") {
  check_samples(15, [](Sample& net) {
    const Value hot = equal(unsqueeze(net.input({net.extent(40)}, Type::Int32) % 12, 1),
                            cast(net.builder.index(10), Type::Int32));
    const Value picked = matmul(cast(hot, Type::Float32), net.weights({10, net.awkward()}));
    net.quantizes_weights = true;
    const Value wide = cast(net.input({1, net.awkward(), 6, 7}, Type::Int32) * 31,
                            net.chance(2) ? Type::Int16 : Type::UInt16);
    const Value real = cast(cast(wide, Type::Int32) - net.pick({0, 777}), Type::Float32) * (1.0 / 4096);
    return Values{picked, net.convolve(real, net.awkward(), net.window()),
                  net.quantized(tanh(net.quantized(net.input({300}), 1.0 / 64)), 1.0 / 100)};
  });
}

Values quantized_layers(Sample& net) {
  net.quantizes_weights = true;
  net.has_dead_channels = net.chance(2);
  Value x = net.quantized(
      net.shuffled_input({1, net.awkward(), net.extent(net.pick({7, 12})), net.extent(net.awkward() + 4)}),
      1.0 / 64);
  for (int layer = 0; layer < 3; ++layer) {
    switch (net.pick({0, 0, 1, 1, 2, 3, 4})) {
      case 0: x = net.convolve(x, net.awkward(), net.window()); break;
      case 1: x = net.depthwise(x, net.window()); break;
      case 2: x = net.pool(net.chance(2) ? Op::Max : Op::Add, x, net.window()); break;
      case 3: x = x + net.quantized(net.convolve(x, x.dim(1).value(), {}), 1.0 / 8); break;
      default: x = concat({net.quantized(net.convolve(x, net.awkward(), {}), 1.0 / 16), x}, 1); break;
    }
    x = net.quantized(net.chance(2) ? x : maximum(x, 0), 1.0 / 16);
  }
  return Values{x};
}

TEST_CASE("quantized layers") { check_samples(80, quantized_layers); }

TEST_CASE("quantized layers as AArch64 computes them") {
  if (std::ranges::count(runnable_targets(), "x86-64-v2") == 0) SKIP("this CPU has no vectors of four lanes");
  check_samples(30, [](Sample& net) {
    net.run = {.target = "x86-64-v2", .planned_for = net.chance(2) ? "cortex-a76" : "cortex-a710"};
    return quantized_layers(net);
  });
}

TEST_CASE("quantized layers as a Cortex-M computes them") {
  const bool has_masks = std::ranges::count(runnable_targets(), "x86-64-v4") > 0;
  check_samples(120, [&](Sample& net) {
    const int64_t core = net.pick({0, 4, 4, has_masks ? 55 : 4, has_masks ? 55 : 0});
    net.run = {.target = core == 55 ? "x86-64-v4" : "generic",
               .planned_for = fmt::format("cortex-m{}", core),
               .rounds_otherwise = true};
    net.quantizes_weights = true;
    const int64_t channels = net.awkward();
    const Shape shape{1, channels, net.extent(net.pick({7, 12})), net.extent(net.awkward() + 4)};
    const auto real = [&] {
      const Value codes =
          transpose(net.input({1, shape[2], shape[3], channels}, net.chance(2) ? Type::Int8 : Type::UInt8),
                    {0, 3, 1, 2});
      return cast(cast(codes, Type::Int32) - net.pick({0, 3, 100}), Type::Float32) * 0.0173;
    };
    Value x = real();
    double scale = net.chance(4) ? 0.00031 : 0.0571;
    switch (net.pick({0, 0, 0, 1, 1, 2, 3, 4})) {
      case 0: x = net.convolve(x, net.awkward(), net.window()); break;
      case 1: x = net.depthwise(x, net.window()); break;
      case 2: x = net.pool(Op::Add, x, net.window()) * 0.113; break;
      case 3: x = x + real() * 1.37; break;
      default:
        x = exp(x - reduce(Op::Max, x, {1}, true));
        x = x * (1 / reduce(Op::Add, x, {1}, true));
        scale = net.chance(2) ? 1.0 / 256 : 0.0047;
    }
    if (x.node->is<Contract>())
      x = x + net.builder.constant(net.values(Type::Float32, {x.dim(1).value(), 1, 1}));
    net.quantized(net.chance(2) ? x : maximum(x, 0), scale, &x);
    return Values{x};
  });
}

TEST_CASE("matrix products") {
  check_samples(60, [](Sample& net) {
    net.run.threads = net.chance(3) ? 3 : 1;
    const int64_t depth = net.awkward() * net.pick({1, 1, 9});
    const int64_t columns = net.awkward() * net.pick({1, 1, 5});
    const Dim batch = net.extent(net.pick({1, 1, 3}));
    const bool constant = net.chance(2);
    const Dim inner = constant ? Dim(depth) : net.extent(depth);
    const Value a = net.shuffled_input({batch, net.extent(net.awkward()), inner});
    const Value b =
        constant ? net.weights({depth, columns}) : net.shuffled_input({batch, inner, net.extent(columns)});
    if (constant && net.chance(3))
      return Values{slice(abs(matmul(a, b)), 2, columns / 3, (columns + 1) / 2) * 2};
    return Values{net.chance(2) ? matmul(a, b) : move_axis(tanh(matmul(a, b) * 0.1), 1, 2)};
  });
}

TEST_CASE("reductions") {
  check_samples(60, [](Sample& net) {
    const Value x =
        net.shuffled_input({net.extent(net.awkward()), net.extent(net.awkward()), net.extent(net.awkward())});
    const int along = static_cast<int>(net.pick({0, 1, 2}));
    const Value powers = exp(x - reduce(Op::Max, x, {along}, true));
    return Values{
        powers / reduce(Op::Add, powers, {along}, true),
        reduce(Op::Add, x * x, {along, (along + 1) % 3}, false),
        reduce(Op::Min,
               cast(x * 100, Type::Int32) + cast(coordinates(net.builder, x.shape(), 2), Type::Int32),
               {along}, false)};
  });
}

TEST_CASE("movement") {
  check_samples(60, [](Sample& net) {
    const Shape shape{net.extent(net.awkward()), net.extent(net.awkward()), net.extent(net.awkward())};
    const Value x = net.shuffled_input(shape);
    const Value y = net.shuffled_input(shape);
    const int along = static_cast<int>(net.pick({0, 1, 2}));
    const int64_t step = net.pick({2, 3, 4});
    const Value indices = net.input({net.awkward()}, Type::Int32) % 20;
    return Values{select(x < y, x, y * y), slice(flip(x, along), 2, 0, ceil_div(shape[2], step), step),
                  take(x, indices, along) + 1, reshape(concat({abs(x), y}, along), {element_count(shape), 2}),
                  net.builder.prefix(Op::Add, y, along)};
  });
}

TEST_CASE("loops, branches and run-time extents") {
  check_samples(20, [](Sample& net) {
    Builder& builder = net.builder;
    const int64_t width = net.awkward();
    const Value steps = net.input({net.extent(net.pick({2, 5})), width});
    const Value first = net.input({width});
    const Values looped =
        builder.loop(steps.dim(0), {first, -first}, [&](const Dim& step, const Values& carried) {
          const Value next = tanh(matmul(carried[1], net.weights({width, width})) + pick(steps, 0, step));
          return Trip{{carried[1], net.chance(2) ? carried[0] + next : flip(carried[0], 0)}, {next}};
        });
    const Values halved = builder.loop_while(
        6, {builder.constant(Scalar{Type::Bool, 1}), abs(first)}, [&](const Dim&, const Values& carried) {
          return Trip{{reduce(Op::Max, carried[1], {0}, false) > 0.2, carried[1] * 0.5}, {carried[1]}};
        });
    const Value chosen = builder.branch(
        pick(first, 0, 0) > 0, [&] { return Values{halved[2]}; }, [&] { return Values{exp(steps)}; })[0];
    const Value places = cast(abs(first) * 4, Type::Int32);
    return Values{looped[0], looped[1], concat({looped[2] + 1, chosen}, 0),
                  builder.scatter(net.weights({4}), first, {0}, {0}, {places}, Op::Add)};
  });
}

}  // namespace
}  // namespace onnx2cpp::testing
