// ONNX Runtime's QLinear operators, each of which dequantizes, applies one of ONNX's own, and quantizes.
#include "compiler/import/ops/delegate.h"
#include "compiler/import/ops/quantization.h"

namespace onnx2cpp::importer {
namespace {

/// The input at `position`, whose scale and zero point follow it.
Value real_input(const Call& call, int position) {
  return dequantize(call.input(position), per_tensor(call, position + 1, call.typed_input(position).type));
}

/// Quantizes `y` by the scale at `position`, to the type of the input `like`.
TypedValue quantized_result(const Call& call, Value y, int position, int like = 0) {
  return quantize(y, per_tensor(call, position, call.typed_input(like).type));
}

Lowering unary(std::string_view name) {
  return [name](const Call& call) {
    return quantized_result(call, delegate(call, name, {real_input(call, 0)}), 3);
  };
}

Lowering binary(Op op) {
  return [op](const Call& call) {
    return quantized_result(call, ir::apply(op, {real_input(call, 0), real_input(call, 3)}), 6);
  };
}

Lowering pool(std::string_view name) {
  return [name](const Call& call) {
    const Value y = delegate(call, name, {to_channels_first(call, real_input(call, 0))});
    return quantized_result(call, from_channels_first(call, y), 3);
  };
}

TypedValue softmax(const Call& call) {
  // The axis defaults to the last, whatever Softmax's own default was at that opset.
  Call with_axis = call;
  with_axis.attributes.emplace("axis", Attribute{.ints = {-1}});
  const auto opset = static_cast<int>(std::min<int64_t>(call.count("opset"), 13));
  return quantized_result(call, delegate(with_axis, "Softmax", {real_input(call, 0)}, opset), 3);
}

TypedValue concat_operator(const Call& call) {
  const Quantization result = per_tensor(call, 0, call.typed_input(2).type);
  Values parts;
  for (int i = 2; i < call.input_count(); i += 3)
    parts.push_back(quantize(real_input(call, i), result).value);
  return {delegate(call, "Concat", parts), result.type};
}

TypedValue where(const Call& call) {
  return quantized_result(call, select(call.input(0), real_input(call, 1), real_input(call, 4)), 7, 1);
}

}  // namespace

Operators qlinear_operators() {
  return {
      {"QLinearAdd", binary(Op::Add), "", kMicrosoftDomain},
      {"QLinearAveragePool", pool("AveragePool"), "", kMicrosoftDomain},
      {"QLinearConcat", concat_operator, "", kMicrosoftDomain},
      {"QLinearGlobalAveragePool", pool("GlobalAveragePool"), "", kMicrosoftDomain},
      {"QLinearLeakyRelu", unary("LeakyRelu"), "", kMicrosoftDomain},
      {"QLinearMul", binary(Op::Mul), "", kMicrosoftDomain},
      {"QLinearSigmoid", unary("Sigmoid"), "", kMicrosoftDomain},
      {"QLinearSoftmax", softmax, "", kMicrosoftDomain},
      {"QLinearWhere", where, "", kMicrosoftDomain},
  };
}

}  // namespace onnx2cpp::importer
