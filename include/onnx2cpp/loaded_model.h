#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "onnx2cpp/error.h"
#include "onnx2cpp/options.h"
#include "onnx2cpp/report.h"

namespace onnx2cpp {

/// Values by the name of an input. They are converted to the input's type: a float type rounds them,
/// and any other must hold them exactly. A sequence's elements are NAME[0], NAME[1], ..., and an optional
/// may be left out.
using Inputs = std::map<std::string, Tensor>;

/// Generated code returned a failure status for the inputs that it was given.
struct RunError : UsageError {
  using UsageError::UsageError;
};

/// A model compiled into this process. It needs no C++ compiler.
class LoadedModel {
 public:
  /// Extents that `options` leaves open come from `examples`. An example becomes a constant where its
  /// value decides a rank, an axis or an extent, and the report's notes then say so.
  LoadedModel(const std::filesystem::path& model, const Options& options, const Inputs& examples = {});
  ~LoadedModel();
  LoadedModel(const LoadedModel&) = delete;
  LoadedModel& operator=(const LoadedModel&) = delete;

  const Report& report() const;

  /// Returns the outputs in the report's order. Values that name none of its inputs are ignored.
  /// With `--state`, each call continues from the one before.
  std::vector<Tensor> run(const Inputs& inputs);
  /// Puts the state back as it was at the start.
  void reset();

  /// Warms up, and then runs for about `seconds`. Inputs that are not given are seeded, at their largest.
  Timing benchmark(const Inputs& inputs, double seconds) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace onnx2cpp
