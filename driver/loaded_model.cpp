#include "onnx2cpp/loaded_model.h"

#include "driver/benchmark.h"
#include "driver/executable.h"

namespace onnx2cpp {

struct LoadedModel::State : driver::Executable {
  using Executable::Executable;
};

LoadedModel::LoadedModel(const std::filesystem::path& model, const Options& options, const Inputs& examples)
    : state_(std::make_unique<State>(model, options, examples)) {}

LoadedModel::~LoadedModel() = default;

const Report& LoadedModel::report() const { return state_->report(); }

std::vector<Tensor> LoadedModel::run(const Inputs& inputs) const {
  driver::Call call(*state_, driver::bind_inputs(report(), inputs));
  call.invoke_or_throw();
  return call.outputs();
}

Timing LoadedModel::benchmark(const Inputs& inputs, double seconds) const {
  return driver::benchmark(
      *state_, driver::bind_inputs(report(), driver::with_seeded_inputs(report(), inputs, 1)), seconds);
}

}  // namespace onnx2cpp
