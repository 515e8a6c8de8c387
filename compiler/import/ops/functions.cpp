// Operators that are lowered through ONNX's own definition of them in terms of others.
#include "compiler/import/operators.h"

namespace onnx2cpp::importer {
namespace {

TypedValues expand_body(const Call& call) { return call.function_body(); }

}  // namespace

Operators function_operators() {
  return {
      {"AffineGrid", expand_body},
      {"Attention", expand_body},
      {"BlackmanWindow", expand_body},
      {"CausalConvWithState", expand_body},
      {"FlexAttention", expand_body, "", "ai.onnx.preview"},
      {"HammingWindow", expand_body},
      {"HannWindow", expand_body},
      {"LinearAttention", expand_body},
      {"NegativeLogLikelihoodLoss", expand_body},
      {"RotaryEmbedding", expand_body},
      {"SoftmaxCrossEntropyLoss", expand_body},
  };
}

}  // namespace onnx2cpp::importer
