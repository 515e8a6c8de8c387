// The table of supported operators. Each file in ops/ lowers one family, and lists it at its end.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "compiler/import/call.h"

namespace onnx2cpp::importer {

/// What a lowering returns. A plain Value takes the element type that the operator's schema gives it.
struct Results {
  // NOLINTBEGIN(google-explicit-constructor)
  Results(ir::Value value) : values{value} {}
  Results(ir::Values all) : values(std::move(all)) {}
  Results(const TypedValue& typed) : Results(TypedValues{typed}) {}
  Results(const TypedValues& all);
  // NOLINTEND(google-explicit-constructor)

  ir::Values values;  ///< Outputs that the node omits may be null, or left off the end.
  TypedValues typed;  ///< Empty, or one for each value.
};

using Lowering = std::function<Results(const Call&)>;

/// The values that a lowering handles by itself. `dispatch.h` deals with the others.
enum class Takes : uint8_t { Numbers, NumbersAndStrings, Anything };

struct Operator {
  std::string_view name;
  Lowering lower;
  std::string_view limits;  ///< What it refuses, if anything.
  std::string_view domain = kOnnxDomain;
  Takes takes = Takes::Numbers;
};

using Operators = std::vector<Operator>;

/// Sets `takes` for a whole family.
Operators taking(Takes takes, Operators operators);

constexpr std::string_view kMicrosoftDomain = "com.microsoft";
constexpr std::string_view kMlDomain = "ai.onnx.ml";

Operators activation_operators();
Operators arithmetic_operators();
Operators control_flow_operators();
Operators convolution_operators();
Operators creation_operators();
Operators determinant_operators();
Operators feature_operators();
Operators function_operators();
Operators fused_attention_operators();
Operators fused_normalization_operators();
Operators gather_operators();
Operators linear_model_operators();
Operators matrix_operators();
Operators n_gram_operators();
Operators normalization_operators();
Operators pooling_operators();
Operators qlinear_operators();
Operators quantization_operators();
Operators quantized_product_operators();
Operators random_operators();
Operators recurrent_operators();
Operators reduction_operators();
Operators resize_operators();
Operators roi_pool_operators();
Operators sampling_operators();
Operators scatter_operators();
Operators selection_operators();
Operators sequence_operators();
Operators shape_operators();
Operators signal_operators();
Operators slicing_operators();
Operators text_operators();
Operators tree_operators();
Operators unary_operators();

/// Null if it is not supported.
const Operator* find_operator(std::string_view domain, std::string_view name);

}  // namespace onnx2cpp::importer
