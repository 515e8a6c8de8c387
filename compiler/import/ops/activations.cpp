#include "compiler/import/ops/activations.h"

#include <algorithm>
#include <locale>
#include <numbers>

#include "compiler/import/messages.h"

namespace onnx2cpp::importer {
namespace {

Value expm1(Value x) { return ir::apply(Op::Expm1, {x}); }
Value elu(Value x, double alpha) { return select(x < 0, scaled(expm1(x), alpha), x); }
Value hard_sigmoid(Value x, double alpha, double beta) { return clip(x * alpha + beta, 0, 1); }
Value softplus(Value x) { return maximum(x, 0) + ir::apply(Op::Log1p, {exp(-abs(x))}); }
Value swish(Value x, double alpha) { return x * sigmoid(scaled(x, alpha)); }
Value gelu(Value x) { return x * 0.5 * (ir::apply(Op::Erf, {x * (1 / std::numbers::sqrt2)}) + 1); }

Value tanh_gelu(Value x) {
  constexpr double kScale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x * 0.5 * (tanh(x * (x * x * (0.044715 * kScale) + kScale)) + 1);
}

constexpr std::array kActivations = {
    Activation{"Affine", [](Value x, double alpha, double beta) { return x * alpha + beta; }, 2, 1, 0},
    Activation{"Clip", [](Value x, double low, double high) { return clip(x, low, high); }, 2, -kInfinity,
               kInfinity},
    Activation{"Elu", [](Value x, double alpha, double) { return elu(x, alpha); }, 1, 1},
    Activation{"HardSigmoid", hard_sigmoid, 2, 0.2, 0.5},
    Activation{"HardSwish", [](Value x, double, double) { return x * hard_sigmoid(x, 1.0 / 6, 0.5); }},
    Activation{"LeakyRelu", [](Value x, double alpha, double) { return select(x < 0, x * alpha, x); }, 1,
               0.01},
    Activation{"Relu", [](Value x, double, double) { return maximum(x, 0); }},
    Activation{"ScaledTanh", [](Value x, double alpha, double beta) { return tanh(x * beta) * alpha; }, 2, 1,
               1},
    Activation{"Sigmoid", [](Value x, double, double) { return sigmoid(x); }},
    Activation{"Softplus", [](Value x, double, double) { return softplus(x); }},
    Activation{"Softsign", [](Value x, double, double) { return x / (abs(x) + 1); }},
    Activation{"Tanh", [](Value x, double, double) { return tanh(x); }},
    Activation{"ThresholdedRelu", [](Value x, double alpha, double) { return select(x > alpha, x, 0); }, 1,
               1},
};

/// An operator that is the activation of the same name.
Value named_activation(const Call& call) {
  const Activation activation = find_activation(call.node->op_type);
  return activation.function(call.input(0), call.real("alpha", activation.alpha),
                             call.real("beta", activation.beta));
}

Value celu(const Call& call) {
  const Value x = call.input(0);
  const double alpha = call.real("alpha");
  return maximum(x, 0) + minimum(expm1(x / alpha) * alpha, 0);
}

Value clip_operator(const Call& call) {
  Value x = call.input(0);
  if (call.has("min")) x = maximum(x, call.real("min"));
  if (call.has_input(1)) x = maximum(x, call.scalar(1));
  if (call.has("max")) x = minimum(x, call.real("max"));
  if (call.has_input(2)) x = minimum(x, call.scalar(2));
  return x;
}

Value prelu(const Call& call) {
  const Value x = call.input(0);
  Value slope = call.input(1);
  if (call.opset < 7 && slope.rank() == 1 && x.rank() > 1) slope = along_axis(slope, 1, x.rank());
  return select(x < 0, x * slope, x);
}

Value shrink(const Call& call) {
  const Value input = call.input(0);
  const Value x = is_float(input.type()) ? input : cast(input, Type::Float64);
  const double bias = call.real("bias");
  const double limit = call.real("lambd");
  return cast(select(x < -limit, x + bias, select(x > limit, x - bias, 0)), input.type());
}

Value gelu_operator(const Call& call) {
  return call.choice("approximate", {"none", "tanh"}) == "tanh" ? tanh_gelu(call.input(0))
                                                                : gelu(call.input(0));
}

Value plus_bias(const Call& call) {
  return call.has_input(1) ? call.input(0) + call.input(1) : call.input(0);
}

}  // namespace

Activation find_activation(std::string_view name) {
  const auto lower = [](char letter) { return std::tolower(letter, std::locale::classic()); };
  for (const Activation& activation : kActivations) {
    if (std::ranges::equal(activation.name, name, {}, lower, lower)) return activation;
  }
  fail("the activation {} is not supported", quote(name));
}

Value fused_activation(const Call& call, Value x, const std::vector<double>& parameters) {
  if (!call.has("activation")) return x;
  Activation activation = find_activation(call.text("activation"));
  if (!parameters.empty()) activation.alpha = parameters[0];
  if (parameters.size() > 1) activation.beta = parameters[1];
  return activation(x);
}

Operators activation_operators() {
  return {
      {"Celu", celu},
      {"Clip", clip_operator},
      {"Elu", named_activation},
      {"Gelu", gelu_operator},
      {"HardSigmoid", named_activation},
      {"HardSwish", named_activation},
      {"LeakyRelu", named_activation},
      {"Mish", [](const Call& call) { return call.input(0) * tanh(softplus(call.input(0))); }},
      {"PRelu", prelu},
      {"Relu", named_activation},
      {"Selu", [](const Call& call) { return elu(call.input(0), call.real("alpha")) * call.real("gamma"); }},
      {"Shrink", shrink},
      {"Sigmoid", named_activation},
      {"Softplus", named_activation},
      {"Softsign", named_activation},
      {"Swish", [](const Call& call) { return swish(call.input(0), call.real("alpha")); }},
      {"Tanh", named_activation},
      {"ThresholdedRelu", named_activation},
      {"BiasGelu", [](const Call& call) { return gelu(plus_bias(call)); }, "", kMicrosoftDomain},
      {"FastGelu", [](const Call& call) { return tanh_gelu(plus_bias(call)); }, "", kMicrosoftDomain},
      {"Gelu", [](const Call& call) { return gelu(call.input(0)); }, "", kMicrosoftDomain},
      {"QuickGelu", [](const Call& call) { return swish(call.input(0), call.real("alpha", 1.702)); }, "",
       kMicrosoftDomain},
  };
}

}  // namespace onnx2cpp::importer
