// The plain definition of the primitives. It folds constants and judges passes and kernels.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "compiler/ir/graph.h"

namespace onnx2cpp::ir {

struct Evaluation {
  Status status = Status::Ok;
  std::vector<Array> results;          ///< Empty unless the status is Ok.
  std::map<std::string, Dim> symbols;  ///< Those given, and those that the graph bound.
};

/// Sees the value of each node outside regions, and may replace it before other nodes read it.
using Intercept = std::function<void(const Node& node, Array& value)>;

/// Runs a graph. `symbols` gives a constant for each symbol that its parameters' shapes use.
Evaluation evaluate(const Graph& graph, const std::vector<Array>& arguments,
                    std::map<std::string, Dim> symbols = {}, const Intercept& intercept = {});

/// Computes one primitive that has a value, no region and no symbol.
Array evaluate(const Primitive& primitive, Type type, const std::vector<int64_t>& shape,
               const std::vector<Array>& operands);

/// The values of a node that `is_known`.
Array known_values(const Node& node);

/// result[i] = the element of `source` at the row-major position address(i).
Array copy_strided(const Array& source, const Affine& address, const std::vector<int64_t>& shape);

}  // namespace onnx2cpp::ir
