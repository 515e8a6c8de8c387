// What the models of ai.onnx.ml share: rows of features go in, and scores and labels come out.
#pragma once

#include "compiler/import/ops/common.h"

namespace onnx2cpp::importer {

/// In the order in which TreeEnsemble numbers them.
enum class Transform : uint8_t { None, Softmax, Logistic, SoftmaxZero, Probit };

/// The first input as a matrix of `type`, with one row for each sample.
Value feature_rows(const Call& call, Type type = Type::Float32);
/// An attribute that lists numbers, as Float32 of `shape`.
Value real_attribute(const Call& call, std::string_view name, const Shape& shape);
Value integer_vector(ir::Builder& builder, const std::vector<int64_t>& values, Type type = Type::Int64);

Transform post_transform(const Call& call);
/// Transforms each row.
Value transformed(Value scores, Transform transform);
/// Two columns from the one of a binary classifier. The first is 1 - score for probabilities, and
/// otherwise -score.
Value both_classes(Value score, bool is_probability, Transform transform);

/// The classifier's labels, as a vector of integers or strings.
TypedValue class_labels(const Call& call);
/// The first column at which each row is greatest.
Value best_class(Value scores);
/// The label of each class, which is an integer or a Bool.
TypedValue labels_of(const TypedValue& labels, Value classes);

}  // namespace onnx2cpp::importer
