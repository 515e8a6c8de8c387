#include "compiler/import/operators.h"

#include <map>

#include "compiler/import/import.h"
#include "compiler/import/schemas.h"

namespace onnx2cpp {
namespace importer {
namespace {

/// By domain and name.
using Table = std::map<std::pair<std::string_view, std::string_view>, Operator>;

Table make_table() {
  Table table;
  for (const auto family : {activation_operators,
                            arithmetic_operators,
                            control_flow_operators,
                            convolution_operators,
                            creation_operators,
                            determinant_operators,
                            feature_operators,
                            function_operators,
                            fused_attention_operators,
                            fused_normalization_operators,
                            gather_operators,
                            linear_model_operators,
                            matrix_operators,
                            n_gram_operators,
                            normalization_operators,
                            pooling_operators,
                            qlinear_operators,
                            quantization_operators,
                            quantized_product_operators,
                            random_operators,
                            recurrent_operators,
                            reduction_operators,
                            resize_operators,
                            roi_pool_operators,
                            sampling_operators,
                            scatter_operators,
                            selection_operators,
                            sequence_operators,
                            shape_operators,
                            signal_operators,
                            slicing_operators,
                            text_operators,
                            tree_operators,
                            unary_operators}) {
    for (const Operator& each : family()) {
      ensure(table.emplace(std::pair(each.domain, each.name), each).second, "an operator is listed twice");
    }
  }
  return table;
}

const Table& table() {
  static const Table kTable = make_table();
  return kTable;
}

}  // namespace

Results::Results(const TypedValues& all) : typed(all) {
  for (const TypedValue& each : all) values.push_back(each.value);
}

Operators taking(Takes takes, Operators operators) {
  for (Operator& each : operators) each.takes = takes;
  return operators;
}

const Operator* find_operator(std::string_view domain, std::string_view name) {
  const auto found = table().find({domain, name});
  return found == table().end() ? nullptr : &found->second;
}

}  // namespace importer

std::vector<SupportedOperator> supported_operators() {
  std::vector<SupportedOperator> operators;
  for (const auto& [key, each] : importer::table()) {
    const auto first = importer::find_schema(each.domain, each.name, 1);
    operators.push_back({std::string(each.domain), std::string(each.name), first ? first->since_version : 1,
                         importer::newest_opset(each.domain).value_or(1), std::string(each.limits)});
  }
  return operators;
}

}  // namespace onnx2cpp
