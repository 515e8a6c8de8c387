#pragma once

#include <functional>
#include <map>
#include <random>
#include <string>

#include "compiler/ir/ops.h"
#include "compiler/ir/schedule.h"
#include "onnx2cpp/options.h"

namespace onnx2cpp::testing {

struct Window {
  int64_t size = 1, stride = 1, dilation = 1, before = 0, after = 0;
};

/// Makes small graphs with seeded weights.
class Net {
 public:
  explicit Net(unsigned seed = 1) : random_(seed) {}

  ir::Builder builder;

  int64_t pick(std::initializer_list<int64_t> choices) { return choices.begin()[random_() % choices.size()]; }
  bool chance(unsigned one_in) { return random_() % one_in == 0; }
  /// Floats in [-1, 1], or integers over the whole of a narrow type.
  ir::Array values(Type type, const std::vector<int64_t>& shape);
  ir::Value input(const Shape& shape, Type type = Type::Float32) { return builder.parameter(type, shape); }
  ir::Value weights(const std::vector<int64_t>& shape);
  /// Dequantized [depth, columns] codes of `bits` bits, with a scale and a zero point for each `block` rows.
  ir::Value blocked_weights(int64_t depth, int64_t columns, int64_t block, int bits);
  bool has_dead_channels = false;  ///< Whether most output channels have only zero codes.
  bool quantizes_weights = false;  ///< Whether weights are dequantized 8-bit codes.

  /// On [n, c, h, w], with the same window along both spatial axes.
  ir::Value convolve(ir::Value x, int64_t channels, const Window& window);
  ir::Value depthwise(ir::Value x, const Window& window);
  ir::Value pool(Op combine, ir::Value x, const Window& window);

 private:
  std::mt19937 random_;
};

std::vector<ir::Stage> stages_of(ir::Schedule schedule);

struct Run {
  std::string target;
  int tile_rows = 0;
  std::map<std::string, Dim> symbols;
  /// If above 1, the graph is compiled again for that many, and must give the very same results.
  int threads = 1;
  /// Divides the target's caches, so that small graphs get the schedules of large ones.
  int cache_divisor = 1;
  WeightType weight_type = WeightType::Unchanged;
  Optimize optimize = Optimize::Speed;
  /// If given, the passes and the generators work for this target, and only selection for `target`.
  std::string planned_for;
  /// Whether one in fifty integers may be a step off, as other ways of rounding make them.
  bool rounds_otherwise = false;
};

/// Compiles and runs the graph on seeded inputs, between guard bytes and on a workspace of NaN, and
/// describes how it differs from the evaluator. Empty means that it agrees.
std::string difference_from_evaluator(const ir::Graph& graph, const Run& run);

/// The targets that this machine runs, one for each vector width.
std::vector<std::string> runnable_targets();

}  // namespace onnx2cpp::testing
