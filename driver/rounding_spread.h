// How far apart two right implementations of a quantized model can be, on one input.
#pragma once

#include <random>
#include <set>
#include <vector>

#include "driver/reference.h"

namespace onnx2cpp::driver {

/// A value that lies next to a tie may be rounded either way, and later layers enlarge that step. This
/// evaluates the model several times, with such values rounded at random. Compiled code has no part in it.
class RoundingSpread {
 public:
  RoundingSpread(const ir::Model& model, const Arguments& arguments);

  /// False once it has made all its runs, or if the model has no rounding that is in doubt.
  bool measure_once_more();
  /// The most by which two runs so far differ in an element of the output.
  double of_output(size_t output) const;

 private:
  struct Extremes {
    std::vector<double> lowest, highest;
  };

  void nudge(ir::Array& steps);

  const ir::Model* model_;
  const Arguments* arguments_;
  std::set<const ir::Node*> steps_;
  std::vector<Extremes> outputs_;
  std::mt19937 generator_;
  int runs_ = 0;
};

}  // namespace onnx2cpp::driver
