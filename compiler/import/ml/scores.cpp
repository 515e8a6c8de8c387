#include "compiler/import/ml/scores.h"

#include <numbers>

#include "compiler/import/ops/ordering.h"
#include "compiler/import/strings.h"

namespace onnx2cpp::importer {
namespace {

Value softmax(Value scores, bool keep_zeros) {
  constexpr double kNearlyZero = 1e-7;
  Value powers = exp(scores - reduce(Op::Max, scores, {1}, true));
  if (keep_zeros) powers = select(abs(scores) > kNearlyZero, powers, 0);
  return powers / sum(powers, {1}, true);
}

/// By Winitzki's approximation of the inverse error function, which is what ONNX's reference uses.
Value probit(Value probability) {
  constexpr double kShape = 0.147;
  const Value x = probability * 2 - 1;
  const Value logarithm = log((1 - x) * (1 + x));
  const Value middle = logarithm * 0.5 + 2 / (std::numbers::pi * kShape);
  const Value magnitude = sqrt(sqrt(middle * middle - logarithm / kShape) - middle) * std::numbers::sqrt2;
  return select(x < 0, -magnitude, magnitude);
}

}  // namespace

Value feature_rows(const Call& call, Type type) {
  if (call.typed_input(0).type == ElementType::String) fail("its input is strings, but must be numbers");
  const Value x = cast(call.input(0), type);
  if (x.rank() == 1) return unsqueeze(x, 0);
  require_rank(x, 2, "its input");
  return x;
}

Value real_attribute(const Call& call, std::string_view name, const Shape& shape) {
  const std::vector<double> values = call.reals(name);
  call.builder->require_equal(length(values), element_count(shape), fmt::format("the length of {}", name));
  return reshape(call.builder->constant(ir::Array::from_doubles(Type::Float32, {length(values)}, values)),
                 shape);
}

Value integer_vector(ir::Builder& builder, const std::vector<int64_t>& values, Type type) {
  return builder.constant(ir::Array::from_ints(type, {length(values)}, values));
}

Transform post_transform(const Call& call) {
  const std::string_view name =
      call.choice("post_transform", {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"});
  if (name == "NONE") return Transform::None;
  if (name == "LOGISTIC") return Transform::Logistic;
  if (name == "PROBIT") return Transform::Probit;
  return name == "SOFTMAX" ? Transform::Softmax : Transform::SoftmaxZero;
}

Value transformed(Value scores, Transform transform) {
  if (transform == Transform::None) return scores;
  if (transform == Transform::Logistic) return sigmoid(scores);
  if (transform == Transform::Probit) return probit(scores);
  // Runtimes leave a single score as it is, since its softmax would always be 1.
  return scores.dim(1) == 1 ? scores : softmax(scores, transform == Transform::SoftmaxZero);
}

Value both_classes(Value score, bool is_probability, Transform transform) {
  if (transform == Transform::Logistic) return sigmoid(ir::concat({-score, score}, 1));
  const Value both = ir::concat({is_probability ? 1 - score : -score, score}, 1);
  return transform == Transform::Probit ? probit(both) : both;
}

TypedValue class_labels(const Call& call) {
  const std::vector<std::string> texts = call.texts("classlabels_strings");
  if (!texts.empty()) return string_constant(*call.builder, texts);
  const std::vector<int64_t> numbers =
      call.integers(call.has("classlabels_ints") ? "classlabels_ints" : "classlabels_int64s");
  if (numbers.empty()) fail("it has no class labels");
  return {integer_vector(*call.builder, numbers), ElementType::Int64};
}

Value best_class(Value scores) { return squeeze(least_positions(~sort_keys(scores), 1), 1); }

TypedValue labels_of(const TypedValue& labels, Value classes) {
  return {take(labels.value, cast(classes, Type::Int32), 0), labels.type};
}

}  // namespace onnx2cpp::importer
