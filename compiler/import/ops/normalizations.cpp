// Operators that rescale a tensor by its own statistics, or by stored ones.
#include "compiler/import/ops/common.h"

namespace onnx2cpp::importer {
namespace {

struct Moments {
  Value mean;
  Value variance;
};

/// Two passes, since E[x * x] - E[x]^2 cancels badly. The reduced axes are kept.
Moments moments(Value x, const std::vector<int>& axes) {
  const Value average = mean(x, axes, true);
  return {average, mean(power(x - average, 2), axes, true)};
}

Value inverse_deviation(const Call& call, Value variance) {
  return 1 / sqrt(variance + call.real("epsilon"));
}

/// An input that has a value for each channel, shaped to broadcast against `x`.
Value per_channel(const Call& call, int position, Value x) {
  const Value values = cast(call.input(position), x.type());
  return along_axis(reshape(values, {x.dim(1)}), 1, x.rank());
}

Values batch_normalization(const Call& call) {
  const Value input = call.input(0);
  require_rank_at_least(input, 1, "its input");
  Value x = input.rank() == 1 ? unsqueeze(input, 1) : input;
  // Before opset 9, each activation may have statistics of its own, which makes it a channel.
  if (call.integer("spatial", 1) == 0 && call.input(1).rank() > 1)
    x = reshape(x, {x.dim(0), element_count(extents_of(x, 1))});

  const Moments stored = {per_channel(call, 3, x), per_channel(call, 4, x)};
  const bool training = call.flag("training_mode");
  const Moments used = training ? moments(x, join({0}, axis_range(2, x.rank()))) : stored;
  const Value scale = per_channel(call, 1, x) / sqrt(used.variance + call.real("epsilon"));
  const Value y = reshape(x * scale + (per_channel(call, 2, x) - used.mean * scale), input.shape());
  if (!training) {
    if (call.has_output(1))
      fail("the outputs of training are not supported here; export the model for inference");
    return {y};
  }
  const double momentum = call.real("momentum");
  const auto running = [&](Value old, Value current) {
    return cast(reshape(old * momentum + current * (1 - momentum), {x.dim(1)}), call.input(3).type());
  };
  return {y, running(stored.mean, used.mean), running(stored.variance, used.variance)};
}

Value instance_normalization(const Call& call) {
  const Value x = call.input(0);
  const auto [average, variance] = moments(x, axis_range(2, x.rank()));
  return (x - average) * (inverse_deviation(call, variance) * per_channel(call, 1, x)) +
         per_channel(call, 2, x);
}

Value group_normalization(const Call& call) {
  const Value x = call.input(0);
  const Dim groups = call.count("num_groups");
  const Shape channels = {groups, divide_evenly(*call.builder, x.dim(1), groups, "the number of channels")};
  const Value grouped = split_axis(x, 1, channels);
  const auto parameter = [&](int position) {
    // Opset 18 has a scale and a bias for each group, and later ones for each channel.
    if (element_count(call.input(position).shape()) == groups) return per_channel(call, position, grouped);
    return split_axis(per_channel(call, position, x), 1, channels);
  };
  const auto [average, variance] = moments(grouped, axis_range(2, grouped.rank()));
  return reshape((grouped - average) * (inverse_deviation(call, variance) * parameter(1)) + parameter(2),
                 x.shape());
}

std::vector<int> trailing_axes(const Call& call) {
  const int rank = call.input(0).rank();
  return axis_range(normalize_axis(call.integer("axis"), rank), rank);
}

TypedValues layer_normalization(const Call& call) {
  const Value x = call.input(0);
  const ElementType type = call.typed_input(0).type;
  const auto [average, variance] = moments(x, trailing_axes(call));
  const Value inverse = inverse_deviation(call, variance);
  Value y = (x - average) * inverse * broadcast_to(cast(call.input(1), x.type()), x.shape());
  if (call.has_input(2)) y = y + broadcast_to(cast(call.input(2), x.type()), x.shape());
  const ElementType stash = element_type(call.integer("stash_type"));
  return {{y, type}, convert(average, stash), convert(inverse, stash)};
}

Value rms_normalization(const Call& call) {
  const Value x = call.input(0);
  const Value scale = call.input(1);
  const Value normalized = x * inverse_deviation(call, mean(x * x, trailing_axes(call), true));
  return cast(normalized, scale.type()) * broadcast_to(scale, x.shape());
}

Value mean_variance_normalization(const Call& call) {
  const Value x = call.input(0);
  const auto [average, variance] = moments(x, axes_or_all(call.integers("axes"), x.rank()));
  constexpr double kEpsilon = 1e-9;
  return (x - average) / (sqrt(variance) + kEpsilon);
}

Value lp_normalization(const Call& call) {
  const Value x = call.input(0);
  const double p = call.real("p");
  const Value norm =
      power(sum(power(abs(x), p), {normalize_axis(call.integer("axis"), x.rank())}, true), 1 / p);
  return select(equal(norm, 0), 0, x / norm);
}

Value lrn(const Call& call) {
  const Value x = call.input(0);
  require_rank_at_least(x, 2, "its input");
  const int64_t size = call.count("size");
  IndexMap map = axes_from(0, x.rank());
  map[1] = ir::axis(1) + ir::axis(x.rank()) - (size - 1) / 2;
  const Value squares = call.builder->reduce(Op::Add, x * x, x.shape(), {size}, map);
  return x * power(squares * (call.real("alpha") / static_cast<double>(size)) + call.real("bias"),
                   -call.real("beta"));
}

}  // namespace

Operators normalization_operators() {
  return {
      {"BatchNormalization", batch_normalization, "training mode only from opset 14"},
      {"GroupNormalization", group_normalization},
      {"InstanceNormalization", instance_normalization},
      {"LRN", lrn},
      {"LayerNormalization", layer_normalization},
      {"LpNormalization", lp_normalization},
      {"MeanVarianceNormalization", mean_variance_normalization},
      {"RMSNormalization", rms_normalization},
  };
}

}  // namespace onnx2cpp::importer
