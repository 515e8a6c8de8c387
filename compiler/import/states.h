// `--state`: inputs that get the value that another tensor had in the previous call.
#pragma once

#include "compiler/import/call.h"
#include "compiler/ir/model.h"
#include "onnx2cpp/model_options.h"

namespace onnx2cpp::importer {

class States {
 public:
  /// Takes the states out of the signature's inputs, and with them the dims that no other input has.
  /// `outputs` are all the tensors that will be computed.
  States(const GraphDef& graph, const ModelOptions& options, const std::vector<std::string>& outputs,
         ir::Signature& signature);

  /// Adds a parameter for each state, after those of the inputs.
  void bind(ir::Builder& builder, std::map<std::string, Binding>& inputs) const;
  /// The graph's last results, given the next values in the order of the options. It completes the hidden
  /// dims.
  ir::Values results(std::span<const TypedValue> next);

 private:
  struct State {
    std::string output;
    Shape shape;  ///< As the graph sees it, which is in the caller's terms where an input shares a dim.
    int64_t zero_point = 0;
  };
  /// A dimension of the states that is bounded.
  struct KeptDim {
    ir::RunTimeDim declared;
    Dim seen;  ///< Its extent in `State::shape`.
    int hidden = 0;
    std::optional<Dim> next;
  };

  void keep_dim(const ir::RunTimeDim& dim);
  Dim next_extent(ir::Builder& builder, const Dim& current, const Dim& next, const std::string& what);

  ir::Signature* signature_;
  std::vector<State> states_;
  std::vector<KeptDim> dims_;
};

}  // namespace onnx2cpp::importer
