#include "compiler/quantizer/fold.h"

#include <algorithm>
#include <cmath>

#include "compiler/base/check.h"

namespace onnx2cpp::quantizer {
namespace {

using PerChannel = std::vector<double>;

/// y = x * factor + shift
struct Affine {
  PerChannel factor, shift;
};

/// Where the channels of a product's result are.
struct Channels {
  int64_t count = 0;
  int axis = 0;
  int rank = 0;
};

/// The values of a constant that broadcasts along every axis but that of the channels.
std::optional<PerChannel> per_channel(const Constant* constant, const Channels& channels) {
  if (constant == nullptr || length(constant->shape) > channels.rank) return std::nullopt;
  if (constant->values.size() == 1) return PerChannel(channels.count, constant->values[0]);
  const int axis = channels.axis - (channels.rank - length(constant->shape));
  if (axis < 0 || constant->shape[axis] != channels.count || std::ssize(constant->values) != channels.count)
    return std::nullopt;
  return PerChannel(constant->values.begin(), constant->values.end());
}

std::optional<PerChannel> as_vector(const Constant* constant, const Channels& channels) {
  return per_channel(constant, {channels.count, 0, 1});
}

std::optional<Affine> normalization(const Network& network, const NodeDef& node, const Channels& channels) {
  if (channels.axis != 1 || node.outputs.size() != 1 || int_attribute(node, "training_mode", 0) != 0)
    return std::nullopt;
  const auto values = [&](size_t input) { return as_vector(network.constant(node.inputs[input]), channels); };
  const auto scale = values(1), bias = values(2), mean = values(3), variance = values(4);
  if (!scale || !bias || !mean || !variance) return std::nullopt;
  Affine affine{*scale, *bias};
  for (int64_t c = 0; c < channels.count; ++c) {
    affine.factor[c] /= std::sqrt((*variance)[c] + float_attribute(node, "epsilon", 1e-5F));
    affine.shift[c] -= (*mean)[c] * affine.factor[c];
    if (!std::isfinite(affine.shift[c])) return std::nullopt;
  }
  return affine;
}

/// What `node` does to the tensor `x`, if that is affine.
std::optional<Affine> affine_of(const Network& network, const NodeDef& node, const std::string& x,
                                const Channels& channels) {
  if (role_of(node) != Role::Arithmetic) return std::nullopt;
  if (node.op_type == "BatchNormalization") return normalization(network, node, channels);
  if (node.op_type != "Add" && node.op_type != "Mul") return std::nullopt;
  const auto other = per_channel(network.constant(node.inputs[node.inputs[0] == x ? 1 : 0]), channels);
  if (!other) return std::nullopt;
  if (node.op_type == "Add") return Affine{PerChannel(channels.count, 1), *other};
  return Affine{*other, PerChannel(channels.count, 0)};
}

/// The product's own effect on its sums.
std::optional<Affine> own_affine(const Network& network, const NodeDef& node, const Channels& channels) {
  Affine affine{PerChannel(channels.count, float_attribute(node, "alpha", 1)), PerChannel(channels.count, 0)};
  if (input_of(node, 2).empty()) return affine;
  const Constant* stored = network.constant(node.inputs[2]);
  const auto bias = node.op_type == "Gemm" ? per_channel(stored, channels) : as_vector(stored, channels);
  if (!bias) return std::nullopt;
  for (int64_t c = 0; c < channels.count; ++c)
    affine.shift[c] = (*bias)[c] * float_attribute(node, "beta", 1);
  return affine;
}

void set_weights_and_bias(Network& network, NodeDef& node, const Weights& weights, const Affine& affine) {
  node.attributes.erase("alpha");
  node.attributes.erase("beta");
  node.inputs.resize(2);
  if (std::ranges::any_of(affine.factor, [](double factor) { return factor != 1; })) {
    Constant scaled = *weights.tensor;
    for (int64_t i = 0; i < std::ssize(scaled.values); ++i)
      scaled.values[i] = static_cast<float>(scaled.values[i] * affine.factor[weights.channel_of(i)]);
    node.inputs[1] = network.add_constant(node.name + "_weights", std::move(scaled));
  }
  if (std::ranges::any_of(affine.shift, [](double shift) { return shift != 0; })) {
    node.inputs.push_back(network.add_constant(
        node.name + "_bias", {{weights.channels()}, {affine.shift.begin(), affine.shift.end()}}));
  }
}

}  // namespace

void fold_into_products(Network& network) {
  const std::map<std::string, size_t> readers = network.sole_readers();
  std::set<size_t> folded;
  for (NodeDef& node : network.nodes) {
    const std::optional<Weights> weights = weights_of(network, node);
    if (!weights || !network.is_activation(node.outputs[0])) continue;
    const Channels channels{weights->channels(), weights->result_axis, network.ranks.at(node.outputs[0])};
    std::optional<Affine> total = own_affine(network, node, channels);
    if (!total) continue;

    std::string& result = node.outputs[0];
    while (readers.contains(result)) {
      const NodeDef& next = network.nodes[readers.at(result)];
      const std::optional<Affine> affine = affine_of(network, next, result, channels);
      if (!affine || network.kept_nodes.contains(next.name)) break;
      for (int64_t c = 0; c < channels.count; ++c) {
        total->factor[c] *= affine->factor[c];
        total->shift[c] = total->shift[c] * affine->factor[c] + affine->shift[c];
      }
      folded.insert(readers.at(result));
      result = next.outputs[0];
    }
    set_weights_and_bias(network, node, *weights, *total);
  }

  std::vector<NodeDef> nodes;
  for (size_t position = 0; position < network.nodes.size(); ++position) {
    if (!folded.contains(position)) nodes.push_back(std::move(network.nodes[position]));
  }
  network.nodes = std::move(nodes);
}

}  // namespace onnx2cpp::quantizer
