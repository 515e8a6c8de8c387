// A rough model of what cache misses cost, by which chains of stages are chosen.
#pragma once

#include <span>

#include "compiler/passes/row_chain.h"
#include "compiler/target/target.h"

namespace onnx2cpp::passes {

/// What a stage does in all, whichever way it is tiled.
struct Workload {
  Workload(const ir::Stage& stage, const std::vector<ir::Buffer>& buffers, const Target& target);

  double cycles = 0;              ///< With all its data in the first-level cache.
  double weight_bytes = 0;        ///< Of the operands that every row needs in full.
  std::map<int, double> traffic;  ///< The bytes that it touches of each other buffer.
};

/// The cycles for one stage that runs whole.
double cost_alone(const Workload& stage, const Target& target);

double cost_in_chain(std::span<const Workload* const> stages, const RowChain::Plan& plan,
                     const std::vector<ir::Buffer>& buffers, const Target& target);

/// The bytes that are live while the chain runs: the workspace's, and with `counts_ports` all but constants.
double chain_footprint(std::span<const Workload* const> stages, const RowChain::Plan& plan,
                       const std::vector<ir::Buffer>& buffers, bool counts_ports);

}  // namespace onnx2cpp::passes
