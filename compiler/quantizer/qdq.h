// Puts QuantizeLinear and DequantizeLinear around the quantized nodes.
#pragma once

#include "compiler/quantizer/plan.h"
#include "compiler/quantizer/ranges.h"

namespace onnx2cpp::quantizer {

/// The first opset with a scale for each channel.
constexpr int kQdqOpset = 13;

struct QdqGraph {
  std::vector<NodeDef> nodes;
  std::map<std::string, Tensor> initializers;  ///< In addition to the float model's.
};

/// `ranges` has one for each of the plan's range owners. Each layer's result keeps its name and its type.
QdqGraph make_qdq_graph(Network& network, const Plan& plan, const std::map<std::string, Range>& ranges);

}  // namespace onnx2cpp::quantizer
