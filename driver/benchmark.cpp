#include "driver/benchmark.h"

#include <algorithm>
#include <chrono>

namespace onnx2cpp::driver {
namespace {

using Clock = std::chrono::steady_clock;

/// A sample repeats the call for at least this long, so that reading the clock does not count.
constexpr double kShortestSample = 200e-6;
constexpr size_t kFewestSamples = 3;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

/// Calls `measure` until `seconds` have passed, and returns what it gave.
template <typename Measure>
auto collect(double seconds, const Measure& measure) {
  std::vector<decltype(measure())> samples;
  const Clock::time_point start = Clock::now();
  while (samples.size() < kFewestSamples || seconds_since(start) < seconds) samples.push_back(measure());
  return samples;
}

/// Times calls one after another, as a stream would make them.
struct Stopwatch {
  Call& call;
  Memory& state;
  int repeats = 1;

  /// The time of one call. `prepare` runs before each attempt. A call can fail only because its state has
  /// filled up, so the stream then starts again, in shorter samples.
  double sample(const std::function<void()>& prepare = [] {}) {
    while (true) {
      prepare();
      const Clock::time_point start = Clock::now();
      int done = 0;
      while (done < repeats && call.invoke() == ONNX2CPP_OK) ++done;
      if (done == repeats) return seconds_since(start) / repeats;
      state.fill(0);
      repeats = std::max(repeats / 2, 1);
    }
  }
};

/// Charges the time between two calls of the profiling hook to the layer that the first one named.
struct LayerClock {
  std::vector<double> seconds;
  int32_t running = -1;
  Clock::time_point since;

  void start(int layer) {
    const Clock::time_point now = Clock::now();
    if (running >= 0) seconds.at(running) += std::chrono::duration<double>(now - since).count();
    running = layer;
    since = now;
  }
};

std::vector<double> time_layers(Stopwatch& watch, size_t layers, double seconds) {
  Call& call = watch.call;
  LayerClock clock;
  call.set_profile([&](int layer) { clock.start(layer); });
  const auto samples = collect(seconds, [&] {
    watch.sample([&] { clock = {std::vector<double>(layers)}; });
    for (double& time : clock.seconds) time /= watch.repeats;
    return clock.seconds;
  });
  call.set_profile(nullptr);

  std::vector<double> medians;
  for (size_t layer = 0; layer < layers; ++layer) {
    std::vector<double> times;
    for (const std::vector<double>& sample : samples) times.push_back(sample[layer]);
    medians.push_back(median(times));
  }
  return medians;
}

}  // namespace

Timing benchmark(const Executable& executable, const Arguments& arguments, double seconds) {
  Memory state = reset_state(executable.report());
  Call call(executable, arguments, state);
  call.invoke_or_throw();
  Stopwatch watch{call, state};
  const double estimate = median(collect(seconds / 10, [&] { return watch.sample(); }));
  watch.repeats = 1 + static_cast<int>(kShortestSample / std::max(estimate, 1e-8));
  const std::vector<double> samples = collect(seconds, [&] { return watch.sample(); });

  Timing timing{std::ssize(samples) * watch.repeats, std::ranges::min(samples), median(samples)};
  const Report& report = executable.report();
  if (report.profile) timing.layer_seconds = time_layers(watch, report.layers.size(), seconds);
  return timing;
}

}  // namespace onnx2cpp::driver
