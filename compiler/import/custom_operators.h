// `--custom-op` and `--custom-node`: nodes that call a C function of the user's.
#pragma once

#include <functional>

#include "compiler/import/call.h"
#include "onnx2cpp/custom_function.h"
#include "onnx2cpp/model_options.h"

namespace onnx2cpp::importer {

/// The function that the options give a node, or null.
const std::string* custom_function_of(const NodeDef& node, const ModelOptions& options);

class CustomOperators {
 public:
  /// Throws UsageError if an option names something that the document lacks.
  CustomOperators(const Document& document, const ModelOptions& options);

  const ModelOptions& options() const { return *options_; }
  /// Gives the names in the shapes that the model's inputs declare their values.
  void set_inputs(const std::map<std::string, Binding>& inputs);
  /// Lowers a node of `graph` that has a custom function. `built_in` lowers the node as if it had none,
  /// which tells the shapes of its outputs, or gives nothing if the operator is unknown.
  TypedValues lower(const Call& call, const GraphDef& graph, const std::string& name,
                    const std::function<TypedValues()>& built_in);

  /// Whether a function has gained extents since a call of it was made. Lowering the model again mends that.
  bool calls_are_stale() const { return stale_; }
  const std::vector<CustomFunction>& functions() const { return functions_; }

 private:
  struct Output {
    ElementType type;
    Shape shape;
  };

  std::optional<Output> given_output(const Call& call, const GraphDef& graph, int position) const;
  Output declared_output(const Call& call, const GraphDef& graph, int position) const;
  std::map<std::string, Dim> named_extents(const Call& call, const GraphDef& graph) const;
  std::vector<Output> outputs_of(const Call& call, const GraphDef& graph,
                                 const std::function<TypedValues()>& built_in) const;
  /// The one function of that name, widened to take the ranks of `wanted`.
  CustomFunction& declare(const CustomFunction& wanted);

  const Document* document_;
  const ModelOptions* options_;
  std::map<std::string, Dim> input_extents_;
  std::vector<CustomFunction> functions_;
  std::map<std::pair<const NodeDef*, std::string>, int> node_numbers_;
  bool stale_ = false;
};

}  // namespace onnx2cpp::importer
