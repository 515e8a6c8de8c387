#include "driver/rounding_spread.h"

#include <cmath>

#include "driver/quantized_results.h"
#include "driver/tensors.h"

namespace onnx2cpp::driver {
namespace {

constexpr int kRuns = 16;
/// How near to a tie a value is in doubt: this many steps, and this share of itself.
constexpr double kNearInSteps = 0x1p-10;
constexpr double kNearAsShare = 0x1p-20;

}  // namespace

RoundingSpread::RoundingSpread(const ir::Model& model, const Arguments& arguments)
    : model_(&model),
      arguments_(&arguments),
      steps_(inexact_steps(model.graph)),
      outputs_(model.signature.outputs.size()) {}

void RoundingSpread::nudge(ir::Array& steps) {
  std::vector<double> values = steps.to_doubles();
  for (double& value : values) {
    const double direction = generator_() % 2 == 0 ? 1 : -1;
    if (std::isfinite(value)) value += direction * (kNearInSteps + kNearAsShare * std::abs(value));
  }
  steps = ir::Array::from_doubles(steps.type(), steps.shape(), values);
}

bool RoundingSpread::measure_once_more() {
  if (steps_.empty() || runs_ == kRuns) return false;
  const bool as_written = runs_++ == 0;
  const Outcome outcome = Reference(*model_).run(*arguments_, [&](const ir::Node& node, ir::Array& value) {
    if (!as_written && steps_.contains(&node)) nudge(value);
  });
  for (size_t i = 0; i < outcome.outputs.size(); ++i) {
    const Tensor& output = outcome.outputs[i];
    if (output.absent || output.type == ElementType::String) continue;
    const std::vector<double> values = to_doubles(output);
    auto& [lowest, highest] = outputs_[i];
    if (as_written) lowest = highest = values;
    if (values.size() != lowest.size()) continue;
    for (size_t k = 0; k < values.size(); ++k) {
      lowest[k] = std::fmin(lowest[k], values[k]);
      highest[k] = std::fmax(highest[k], values[k]);
    }
  }
  return true;
}

double RoundingSpread::of_output(size_t output) const {
  const auto& [lowest, highest] = outputs_[output];
  double spread = 0;
  for (size_t k = 0; k < lowest.size(); ++k) {
    if (const double range = highest[k] - lowest[k]; std::isfinite(range)) spread = std::fmax(spread, range);
  }
  return spread;
}

}  // namespace onnx2cpp::driver
