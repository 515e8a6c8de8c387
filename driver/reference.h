// Runs a model in the evaluator, on the arguments of a call of its compiled code.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "compiler/ir/evaluator.h"
#include "compiler/ir/model.h"
#include "driver/executable.h"

namespace onnx2cpp::driver {

/// What one call gave.
struct Outcome {
  onnx2cpp_status status = ONNX2CPP_OK;
  std::vector<Tensor> outputs;
  std::vector<int64_t> dims;  ///< Set by the evaluator only.
};

class Reference {
 public:
  /// Its state is as after a reset, and each run continues from the one before.
  explicit Reference(const ir::Model& model);

  Outcome run(const Arguments& arguments, const ir::Intercept& intercept = {});

  /// The same, except that what reads a `shared` result gets it from `theirs`. Each quantized layer then
  /// starts from the same values as the compiled one, so that differences of a step do not add up.
  Outcome run_beside(const Arguments& arguments, const Outcome& theirs,
                     const std::set<const ir::Node*>& shared);

 private:
  ir::Evaluation evaluate(const Arguments& arguments, const ir::Intercept& intercept) const;
  /// Takes the next state off the end of a successful evaluation's results.
  void advance(ir::Evaluation& evaluation);

  const ir::Model* model_;
  std::vector<ir::Array> states_;
  std::map<std::string, Dim> state_symbols_;
};

}  // namespace onnx2cpp::driver
