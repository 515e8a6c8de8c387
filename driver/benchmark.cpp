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

double time_call(Call& call, int repeats) {
  const Clock::time_point start = Clock::now();
  for (int i = 0; i < repeats; ++i) call.invoke();
  return seconds_since(start) / repeats;
}

/// Charges the time between two calls of the profiling hook to the layer that the first one named.
struct LayerClock {
  std::vector<double> seconds;
  int32_t running = -1;
  Clock::time_point since;

  static void hook(void* user, int32_t layer) {
    LayerClock& clock = *static_cast<LayerClock*>(user);
    const Clock::time_point now = Clock::now();
    if (clock.running >= 0)
      clock.seconds[clock.running] += std::chrono::duration<double>(now - clock.since).count();
    clock.running = layer;
    clock.since = now;
  }
};

std::vector<double> time_layers(Call& call, size_t layers, int repeats, double seconds) {
  LayerClock clock;
  call.context().profile = &LayerClock::hook;
  call.context().user = &clock;
  const auto samples = collect(seconds, [&] {
    clock.seconds.assign(layers, 0);
    time_call(call, repeats);
    return clock.seconds;
  });
  call.context().profile = nullptr;
  call.context().user = nullptr;

  std::vector<double> medians;
  for (size_t layer = 0; layer < layers; ++layer) {
    std::vector<double> times;
    for (const std::vector<double>& sample : samples) times.push_back(sample[layer] / repeats);
    medians.push_back(median(times));
  }
  return medians;
}

}  // namespace

Timing benchmark(const Executable& executable, const Arguments& arguments, double seconds) {
  Call call(executable, arguments);
  call.invoke_or_throw();
  const double estimate = median(collect(seconds / 10, [&] { return time_call(call, 1); }));
  const int repeats = 1 + static_cast<int>(kShortestSample / std::max(estimate, 1e-8));
  const std::vector<double> samples = collect(seconds, [&] { return time_call(call, repeats); });

  Timing timing{std::ssize(samples) * repeats, std::ranges::min(samples), median(samples)};
  const Report& report = executable.report();
  if (report.profile) timing.layer_seconds = time_layers(call, report.layers.size(), repeats, seconds);
  return timing;
}

}  // namespace onnx2cpp::driver
