// Finds what a model needs and the importer lacks.
#pragma once

#include "compiler/import/document.h"
#include "onnx2cpp/model_options.h"

namespace onnx2cpp::importer {

/// Throws ModelError if the model uses a newer version of ONNX than libonnx knows.
void check_opsets(const Document& document);

struct UnsupportedOperators {
  std::string message;       ///< Lists all of them. It is empty if there are none.
  bool unavoidable = false;  ///< Whether one is outside every If, whose branches may be dead.
};

/// Looks at the nodes that `outputs` need, with their subgraphs and functions.
UnsupportedOperators find_unsupported(const Document& document, const std::vector<std::string>& outputs,
                                      const ModelOptions& options);

}  // namespace onnx2cpp::importer
