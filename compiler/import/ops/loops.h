// Loops with element types, conditions, and carried values whose extents change.
#pragma once

#include "compiler/import/ops/common.h"

namespace onnx2cpp::importer {

struct LoopStart {
  Dim most_trips;
  Value running;  ///< A Bool scalar: whether the first trip runs. Null for true.
  /// Whether the run fails if the loop still wants to go on after `most_trips`.
  bool must_stop = false;
  TypedValues carried;
  std::vector<int> outputs;  ///< For each carried value, the node's output whose --bound holds for it.
};

struct LoopTrip {
  Value running;  ///< Whether another trip follows. Null for true.
  TypedValues carried;
  TypedValues stacked;
};

/// It is called again whenever it reveals that the loop needs another form.
using LoopBody = std::function<LoopTrip(const Dim& counter, const TypedValues& carried)>;

/// Returns the last carried values, then the stacked ones.
TypedValues run_loop(const Call& call, const LoopStart& start, const LoopBody& body);

}  // namespace onnx2cpp::importer
