// The linear models and support vector machines of ai.onnx.ml.
#include <algorithm>
#include <numeric>

#include "compiler/import/ml/scores.h"

namespace onnx2cpp::importer {
namespace {

/// The products of each row with each of `count` vectors that an attribute lists.
Value products(const Call& call, Value rows, std::string_view name, const Dim& count) {
  return matmul(rows, transpose(real_attribute(call, name, {count, rows.dim(1)}), {1, 0}));
}

Value linear_scores(const Call& call, Value rows, const Dim& count) {
  const Value scores = products(call, rows, "coefficients", count);
  return call.reals("intercepts").empty() ? scores : scores + real_attribute(call, "intercepts", {count});
}

Value linear_regressor(const Call& call) {
  return transformed(linear_scores(call, feature_rows(call), call.count("targets")), post_transform(call));
}

TypedValues linear_classifier(const Call& call) {
  const Value rows = feature_rows(call);
  const TypedValue labels = class_labels(call);
  const Dim count = divide_evenly(*call.builder, length(call.reals("coefficients")),
                                  fixed(rows.dim(1), "the number of features"), "the number of coefficients");
  const Value scores = linear_scores(call, rows, count);
  if (count == 1 && labels.value.dim(0) == 2)
    return {labels_of(labels, squeeze(scores, 1) > 0), {both_classes(scores, true, post_transform(call))}};
  call.builder->require_equal(count, labels.value.dim(0), "the number of classes");
  return {labels_of(labels, best_class(scores)), {transformed(scores, post_transform(call))}};
}

/// The kernel of each row with each of `count` support vectors.
Value kernel_values(const Call& call, Value rows, const Dim& count) {
  const std::string_view kernel = call.choice("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"});
  std::vector<double> parameters = call.reals("kernel_params");
  parameters.resize(3);
  const double gamma = parameters[0];
  if (kernel == "RBF") {
    const Value offsets = unsqueeze(rows, 1) - real_attribute(call, "support_vectors", {count, rows.dim(1)});
    return exp(sum(offsets * offsets, {2}, false) * -gamma);
  }
  const Value dots = products(call, rows, "support_vectors", count);
  if (kernel == "LINEAR") return dots;
  const Value shifted = dots * gamma + parameters[1];
  return kernel == "POLY" ? power(shifted, parameters[2]) : tanh(shifted);
}

double first_rho(const Call& call) {
  if (call.reals("rho").empty()) fail("it lacks the attribute rho");
  return call.reals("rho")[0];
}

Value svm_regressor(const Call& call) {
  Value rows = feature_rows(call);
  if (call.integer("n_supports") > 0) rows = kernel_values(call, rows, call.integer("n_supports"));
  const Value scores = products(call, rows, "coefficients", 1) + first_rho(call);
  if (call.flag("one_class")) return select(scores > 0, scalar_like(scores, 1), -1);
  return transformed(scores, post_transform(call));
}

/// The two classes that each of a machine's classifiers tells apart.
struct ClassPairs {
  std::vector<int64_t> first;
  std::vector<int64_t> second;
  std::vector<int64_t> position;  ///< By classes, either way round.

  explicit ClassPairs(int64_t classes) : position(classes * classes) {
    for (int64_t i = 0; i < classes; ++i) {
      for (int64_t j = i + 1; j < classes; ++j) {
        position[i * classes + j] = position[j * classes + i] = length(first);
        first.push_back(i);
        second.push_back(j);
      }
    }
  }
};

/// One column for each pair of classes, positive where the first wins.
Value pair_scores(const Call& call, const std::vector<int64_t>& sizes, const ClassPairs& pairs) {
  ir::Builder& builder = *call.builder;
  const int64_t classes = length(sizes);
  const Dim vectors = std::accumulate(sizes.begin(), sizes.end(), Dim(0));
  const Value kernels = kernel_values(call, feature_rows(call), vectors);
  const Value coefficients = transpose(real_attribute(call, "coefficients", {classes - 1, vectors}), {1, 0});
  // What the vectors of each class add to its contests with each of the other classes.
  Values parts;
  Dim start = 0;
  for (const int64_t size : sizes) {
    parts.push_back(matmul(slice(kernels, 1, start, size), slice(coefficients, 0, start, size)));
    start += size;
  }
  std::vector<int64_t> of_first;
  std::vector<int64_t> of_second;
  for (size_t k = 0; k < pairs.first.size(); ++k) {
    of_first.push_back(pairs.first[k] * (classes - 1) + pairs.second[k] - 1);
    of_second.push_back(pairs.second[k] * (classes - 1) + pairs.first[k]);
  }
  const Value all = concat(parts, 1);
  return take(all, integer_vector(builder, of_first), 1) + take(all, integer_vector(builder, of_second), 1) +
         real_attribute(call, "rho", {length(of_first)});
}

/// Class probabilities from `beats`, the chance that one class wins against another, by the second method of
/// Wu, Lin and Weng. Like LIBSVM, it stops for each sample as soon as that is near enough.
Value couple_probabilities(Value beats) {
  constexpr int64_t kMostSweeps = 100;
  constexpr double kTolerance = 0.005;
  ir::Builder& builder = *beats.builder;
  const int64_t classes = beats.dim(1).value();
  const Value numbers = iota(builder, classes, Type::Int32);
  const Value loses = transpose(beats, {0, 2, 1});
  const Value diagonal = sum(loses * loses, {2}, false);
  const Value q = select(equal(numbers, unsqueeze(numbers, 1)), unsqueeze(diagonal, 2), -(beats * loses));
  const auto residuals = [&](Value p) {
    const Value qp = sum(q * unsqueeze(p, 1), {2}, false);
    return sum(p * qp, {1}, true) - qp;
  };
  const Value even =
      full(builder, Scalar::from_double(beats.type(), 1.0 / static_cast<double>(classes)), diagonal.shape());
  const Values start = {builder.constant(Scalar{Type::Bool, 1}), even};
  return builder.loop_while(kMostSweeps, start, [&](const Dim&, const Values& now) {
    const Value unsettled =
        reduce(Op::Max, abs(residuals(now[1])), {1}, true) >= kTolerance / static_cast<double>(classes);
    const Value swept = builder.loop(classes, {now[1]}, [&](const Dim& i, const Values& p) {
      const Value change = slice(residuals(p[0]), 1, i, 1) / slice(diagonal, 1, i, 1);
      return ir::Trip{{select(equal(numbers, extent_like(numbers, i)), p[0] + change, p[0]) / (1 + change)},
                      {}};
    })[0];
    return ir::Trip{{reduce(Op::Or, unsettled, {0, 1}, false), select(unsettled, swept, now[1])}, {}};
  })[1];
}

Value svm_probabilities(const Call& call, Value scores, const ClassPairs& pairs, int64_t classes) {
  constexpr double kLeast = 1e-7;
  const Value logits = scores * real_attribute(call, "prob_a", {scores.dim(1)}) +
                       real_attribute(call, "prob_b", {scores.dim(1)});
  const Value first_wins = clip(sigmoid(-logits), kLeast, 1 - kLeast);
  const Value chances =
      take(first_wins, reshape(integer_vector(*call.builder, pairs.position), {classes, classes}), 1);
  const Value other = call.builder->index(classes);
  const Value own = unsqueeze(other, 1);
  return couple_probabilities(select(own < other, chances, select(own > other, 1 - chances, 0)));
}

TypedValues svm_classifier(const Call& call) {
  ir::Builder& builder = *call.builder;
  const TypedValue labels = class_labels(call);
  const int64_t classes = labels.value.dim(0).value();
  const Transform transform = post_transform(call);
  const std::vector<int64_t> sizes = call.integers("vectors_per_class");
  if (std::ranges::all_of(sizes, [](int64_t size) { return size == 0; })) {
    const Value scores = products(call, feature_rows(call), "coefficients", classes) + first_rho(call);
    return {labels_of(labels, best_class(scores)), {transformed(scores, transform)}};
  }
  require_count(sizes.size(), classes, "vectors_per_class");
  const ClassPairs pairs(classes);
  const Value scores = pair_scores(call, sizes, pairs);
  const Value winners = select(scores > 0, integer_vector(builder, pairs.first, Type::Int32),
                               integer_vector(builder, pairs.second, Type::Int32));
  const Value wins = equal(unsqueeze(winners, 1), unsqueeze(iota(builder, classes, Type::Int32), 1));
  const TypedValue chosen = labels_of(labels, best_class(sum(cast(wins, Type::Int32), {2}, false)));
  if (!call.reals("prob_a").empty())
    return {chosen, {transformed(svm_probabilities(call, scores, pairs, classes), transform)}};
  if (classes == 2) return {chosen, {both_classes(scores, transform != Transform::None, transform)}};
  return {chosen, {transformed(scores, transform)}};
}

}  // namespace

Operators linear_model_operators() {
  return {
      {"LinearClassifier", linear_classifier, "", kMlDomain, Takes::NumbersAndStrings},
      {"LinearRegressor", linear_regressor, "", kMlDomain},
      {"SVMClassifier", svm_classifier, "", kMlDomain, Takes::NumbersAndStrings},
      {"SVMRegressor", svm_regressor, "", kMlDomain},
  };
}

}  // namespace onnx2cpp::importer
