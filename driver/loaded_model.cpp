#include "onnx2cpp/loaded_model.h"

#include "driver/benchmark.h"
#include "driver/executable.h"

namespace onnx2cpp {

struct LoadedModel::State : driver::Executable {
  using Executable::Executable;

  driver::Memory kept = driver::reset_state(report());
};

LoadedModel::LoadedModel(const std::filesystem::path& model, const Options& options, const Inputs& examples)
    : state_(std::make_unique<State>(model, options, examples)) {}

LoadedModel::~LoadedModel() = default;

const Report& LoadedModel::report() const { return state_->report(); }

std::vector<Tensor> LoadedModel::run(const Inputs& inputs) {
  driver::refuse_states(report(), inputs);
  driver::Call call(*state_, driver::bind_inputs(report(), inputs), state_->kept);
  call.invoke_or_throw();
  return call.outputs();
}

void LoadedModel::reset() { state_->kept.fill(0); }

Timing LoadedModel::benchmark(const Inputs& inputs, double seconds) const {
  driver::refuse_states(report(), inputs);
  return driver::benchmark(
      *state_, driver::bind_inputs(report(), driver::with_seeded_inputs(report(), inputs, 1)), seconds);
}

}  // namespace onnx2cpp
