// What a graph's quantized operators say about the tensors around them.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compiler/import/document.h"
#include "onnx2cpp/linear_quantization.h"

namespace onnx2cpp::importer {

/// Whether the operator rounds real values to a quantized type, in its results or inside.
bool quantizes(const NodeDef& node);

/// Where a node has the scale and the zero point of one of its inputs or of its result. "" is omitted.
struct QuantizationInputs {
  const NodeDef* node = nullptr;
  std::string scale;
  std::string zero_point;
};

class QuantizedTensors {
 public:
  /// It looks only at the nodes that `outputs` need.
  QuantizedTensors(const GraphDef& graph, const std::vector<std::string>& outputs);

  /// The quantized operators that get the tensor's elements, through views at most.
  std::vector<QuantizationInputs> readers_of(const std::string& tensor) const;
  /// The value of a constant whose elements are all the same.
  std::optional<double> uniform_value(const std::string& tensor) const;

  /// How those readers, if they agree, or the operator that the tensor comes from, quantize it as a whole.
  std::optional<LinearQuantization> as_read(const std::string& tensor) const;
  std::optional<LinearQuantization> as_written(const std::string& tensor) const;

  /// Whether the tensor is the result of an operator that quantizes, through views at most.
  bool is_quantized(const std::string& tensor) const;
  /// The real tensors between a DequantizeLinear and a QuantizeLinear, which integer kernels never hold.
  std::set<std::string> inside_layers() const;

 private:
  const NodeDef* source_of(std::string tensor) const;
  std::vector<double> values_of(const std::string& tensor) const;
  std::optional<LinearQuantization> resolve(const QuantizationInputs& inputs) const;

  const GraphDef* graph_;
  std::vector<const NodeDef*> nodes_;
  std::map<std::string, const NodeDef*> producers_;
};

}  // namespace onnx2cpp::importer
