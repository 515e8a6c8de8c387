#include "compiler/quantizer/qdq.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <tuple>

namespace onnx2cpp::quantizer {
namespace {

template <typename T>
Tensor make_tensor(ElementType type, std::vector<int64_t> shape, const std::vector<T>& values) {
  const auto bytes = std::as_bytes(std::span(values));
  return {type, std::move(shape), {bytes.begin(), bytes.end()}};
}

/// One for each position along the weights' axis.
std::vector<float> weight_scales(const Weights& weights, const Constant* bias, float input_scale) {
  // A channel whose weights are next to nothing would otherwise have a bias that leaves no room for the sum.
  constexpr double kLargestBias = 1 << 30;
  std::vector<double> least(weights.positions());
  const std::vector<float>& values = weights.tensor->values;
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    double& scale = least[weights.position_of(i)];
    scale = std::max(scale, std::abs(values[i]) / static_cast<double>(Grid::kMost));
  }
  for (int64_t c = 0; bias != nullptr && c < weights.channels(); ++c) {
    double& scale = least[c % weights.positions()];
    scale = std::max(scale, std::abs(bias->values[c]) / (input_scale * kLargestBias));
  }
  std::vector<float> scales(least.begin(), least.end());
  // What is left is all zeros, for which any scale will do.
  std::ranges::replace_if(
      scales, [&](float scale) { return !std::isnormal(scale) || !std::isnormal(scale * input_scale); },
      1.0F);
  return scales;
}

class QdqWriter {
 public:
  QdqWriter(Network& network, const Plan& plan, const std::map<std::string, Range>& ranges)
      : network_(network), plan_(plan), ranges_(ranges) {}

  QdqGraph run() && {
    for (const NodeDef& node : network_.nodes) {
      if (plan_.nodes.contains(&node)) {
        add_quantized(node);
      } else {
        add(node);
      }
    }
    for (const std::string& name : network_.added_constants) {
      const Constant& constant = network_.constants.at(name);
      graph_.initializers[name] = make_tensor(ElementType::Float32, constant.shape, constant.values);
    }
    return std::move(graph_);
  }

 private:
  /// The initializers that describe a quantization.
  struct Parameters {
    std::string scale, zero_point;
  };

  void add(NodeDef node) {
    if (node.op_type == "MatMul" && node.inputs.size() == 3) {
      if (network_.ranks.at(node.outputs[0]) != 2) {
        const std::string sums = network_.new_name(node.name + "_sums");
        graph_.nodes.push_back(
            {node.name, node.domain, "MatMul", "", {node.inputs[0], node.inputs[1]}, {sums}});
        add_operator("Add", {sums, node.inputs[2]}, node.outputs[0]);
        return;
      }
      node.op_type = "Gemm";
    }
    graph_.nodes.push_back(std::move(node));
  }

  NodeDef& add_operator(const std::string& op_type, std::vector<std::string> inputs,
                        const std::string& output) {
    return graph_.nodes.emplace_back(NodeDef{output + "/" + op_type,
                                             std::string(importer::kOnnxDomain),
                                             op_type,
                                             "",
                                             std::move(inputs),
                                             {output}});
  }

  std::string add_initializer(const std::string& hint, Tensor tensor) {
    std::string name = network_.new_name(hint);
    graph_.initializers[name] = std::move(tensor);
    return name;
  }

  void add_quantized(NodeDef node) {
    const std::optional<Weights> weights = weights_of(network_, node);
    const bool redundant = role_of(node) == Role::Clamp && grid_clamps_alike(node);
    if (weights) quantize_weights_and_bias(node, *weights);
    for (size_t i = 0; i < (weights ? 1 : operand_count(node)); ++i) node.inputs[i] = rounded(node.inputs[i]);
    if (redundant) {
      add_rounding(node.outputs[0], node.inputs[0], node.outputs[0]);
      return;
    }

    const std::vector<std::string> results = node.outputs;
    for (std::string& output : node.outputs) {
      if (!plan_.range_owners.contains(output)) continue;
      const int rank = network_.ranks.at(output);
      output = network_.new_name(output + "_unrounded");
      network_.ranks[output] = rank;
    }
    const std::vector<std::string> unrounded = node.outputs;
    add(std::move(node));
    for (size_t i = 0; i < results.size(); ++i) {
      if (unrounded[i] != results[i]) add_rounding(results[i], unrounded[i], results[i]);
    }
  }

  Grid grid_of(const std::string& activation) const {
    return Grid::spanning(ranges_.at(plan_.range_owners.at(activation)));
  }

  /// Whether quantizing the result of a Relu or a Clip already saturates wherever that clamps.
  bool grid_clamps_alike(const NodeDef& clamp) const {
    if (!plan_.range_owners.contains(clamp.outputs[0])) return false;
    const Grid grid = grid_of(clamp.outputs[0]);
    if (clamp.op_type == "Relu") return grid.zero_point == Grid::kLeast;
    const auto saturates = [&](size_t input, int end) {
      const std::string name = input_of(clamp, input);
      const Constant* limit = network_.constant(name);
      return name.empty() || (limit != nullptr && grid.quantize(limit->values[0]) == end);
    };
    return saturates(1, Grid::kLeast) && saturates(2, Grid::kMost);
  }

  Parameters add_parameters(const std::string& owner, const Grid& grid) {
    const std::vector zero_point = {static_cast<int8_t>(grid.zero_point)};
    return {add_initializer(owner + "_scale", make_tensor(ElementType::Float32, {}, std::vector{grid.scale})),
            add_initializer(owner + "_zero_point", make_tensor(ElementType::Int8, {}, zero_point))};
  }

  /// Computes `result` from `source` by rounding it to the grid of `activation`.
  void add_rounding(const std::string& activation, const std::string& source, const std::string& result) {
    const std::string& owner = plan_.range_owners.at(activation);
    if (!parameters_.contains(owner)) parameters_[owner] = add_parameters(owner, grid_of(activation));
    const auto& [scale, zero_point] = parameters_.at(owner);
    const std::string quantized = network_.new_name(activation + "_quantized");
    add_operator("QuantizeLinear", {source, scale, zero_point}, quantized);
    add_operator("DequantizeLinear", {quantized, scale, zero_point}, result);
    rounded_[activation] = result;
  }

  /// The name under which quantized nodes read an operand. Float nodes that share it keep the original.
  std::string rounded(const std::string& operand) {
    if (rounded_.contains(operand)) return rounded_.at(operand);
    if (const Constant* constant = network_.constant(operand)) {
      Range range;
      range.include(constant->values);
      const Grid grid = Grid::spanning(range);
      std::vector<int8_t> values;
      for (const float value : constant->values) values.push_back(grid.quantize(value));
      return rounded_[operand] =
                 add_dequantized(operand, make_tensor(ElementType::Int8, constant->shape, values),
                                 add_parameters(operand, grid));
    }
    if (!plan_.range_owners.contains(operand)) return operand;  // It goes into an absorbed clamp.
    add_rounding(operand, operand, network_.new_name(operand + "_dequantized"));
    return rounded_.at(operand);
  }

  std::string add_dequantized(const std::string& name, Tensor tensor, const Parameters& parameters) {
    std::string result = network_.new_name(name + "_dequantized");
    add_operator(
        "DequantizeLinear",
        {add_initializer(name + "_quantized", std::move(tensor)), parameters.scale, parameters.zero_point},
        result);
    return result;
  }

  std::string add_per_axis(const std::string& name, Tensor tensor, int axis,
                           const std::vector<float>& scales) {
    const std::vector shape = {std::ssize(scales)};
    const Tensor zeros{tensor.type, shape, std::vector<std::byte>(scales.size() * bits_of(tensor.type) / 8)};
    std::string result =
        add_dequantized(name, std::move(tensor),
                        {add_initializer(name + "_scale", make_tensor(ElementType::Float32, shape, scales)),
                         add_initializer(name + "_zero_point", zeros)});
    graph_.nodes.back().attributes["axis"].ints = {axis};
    return result;
  }

  void quantize_weights_and_bias(NodeDef& node, const Weights& weights) {
    const float input_scale = grid_of(node.inputs[0]).scale;
    // Folding has made a new vector of each bias that can be added to the integer sums.
    const std::string bias_name = input_of(node, 2);
    const Constant* bias =
        network_.added_constants.contains(bias_name) ? network_.constant(bias_name) : nullptr;
    const std::vector<float> scales = weight_scales(weights, bias, input_scale);

    std::string& shared = weights_[{node.inputs[1], weights.axis, scales}];
    if (shared.empty()) {
      std::vector<int8_t> values;
      for (const float value : weights.tensor->values)
        values.push_back(Grid{scales[weights.position_of(std::ssize(values))], 0}.quantize(value));
      shared = add_per_axis(node.inputs[1], make_tensor(ElementType::Int8, weights.tensor->shape, values),
                            weights.axis, scales);
    }
    node.inputs[1] = shared;
    if (bias == nullptr) return;

    std::vector<float> bias_scales;
    std::vector<int32_t> values;
    for (int64_t c = 0; c < weights.channels(); ++c) {
      bias_scales.push_back(input_scale * scales[c % weights.positions()]);
      values.push_back(
          static_cast<int32_t>(std::lrint(static_cast<double>(bias->values[c]) / bias_scales[c])));
    }
    node.inputs[2] =
        add_per_axis(bias_name, make_tensor(ElementType::Int32, bias->shape, values), 0, bias_scales);
  }

  Network& network_;
  const Plan& plan_;
  const std::map<std::string, Range>& ranges_;
  QdqGraph graph_;
  std::map<std::string, Parameters> parameters_;  ///< By range owner.
  std::map<std::string, std::string> rounded_;
  /// Layers that share weights in the float model go on sharing them.
  std::map<std::tuple<std::string, int, std::vector<float>>, std::string> weights_;
};

}  // namespace

QdqGraph make_qdq_graph(Network& network, const Plan& plan, const std::map<std::string, Range>& ranges) {
  return QdqWriter(network, plan, ranges).run();
}

}  // namespace onnx2cpp::quantizer
