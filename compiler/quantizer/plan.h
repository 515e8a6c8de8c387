// Chooses what to quantize.
#pragma once

#include "compiler/quantizer/network.h"

namespace onnx2cpp::quantizer {

/// A quantized node, with the clamps that it has absorbed.
struct Layer {
  const NodeDef* node = nullptr;
  std::string result;
};

struct Plan {
  std::set<const NodeDef*> nodes;  ///< Those that compute with quantized operands.
  /// For each quantized activation, the one whose range it has, which is often itself.
  std::map<std::string, std::string> range_owners;
  std::vector<Layer> layers;  ///< In order, and without those that only move data.
};

/// Quantizes the products, and the operators on the way from one to another. What comes before the first
/// product or after the last gains no speed from rounding, and so stays in float.
Plan plan_quantization(const Network& network);

}  // namespace onnx2cpp::quantizer
