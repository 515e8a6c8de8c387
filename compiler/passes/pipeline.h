#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/ir/graph.h"
#include "compiler/ir/schedule.h"
#include "compiler/target/target.h"
#include "onnx2cpp/options.h"

namespace onnx2cpp::passes {

struct Options {
  /// If not zero, chains of layers run this many rows at a time wherever that saves memory. Otherwise a
  /// cost model chooses the chains and their tiles for speed.
  int tile_rows = 0;
  /// How many of the graph's last parameters are states, which its last results replace.
  int state_count = 0;
  /// Called after each pass with its name and a function that prints the IR.
  std::function<void(std::string_view pass, const std::function<std::string()>& print)> observe;
  int threads = 1;
  WeightType weight_type = WeightType::Unchanged;
  Optimize optimize = Optimize::Speed;
  std::optional<int64_t> max_ram;
  bool float16_arithmetic = false;
};

/// The names of the passes, in the order in which they run.
std::vector<std::string_view> pass_names();

/// Runs every pass, and the verifier after each. Throws ModelError if nothing fits `max_ram`.
ir::Schedule schedule_graph(const ir::Graph& graph, const Target& target, const Options& options);

}  // namespace onnx2cpp::passes
