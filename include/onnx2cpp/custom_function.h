#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "onnx2cpp/model_options.h"

namespace onnx2cpp {

/// A C function that the user links, and the nodes that call it. Its parameters are the context's user
/// pointer, the inputs, the outputs, the extents of each of those, and the node's position in `nodes`.
struct CustomFunction {
  struct Parameter {
    int position = 0;  ///< Among the node's inputs or outputs, some of which it may omit.
    ElementType type = ElementType::Float32;
    int rank = 0;  ///< The greatest of any node. A lower one gains extents of 1 at its start.
  };
  /// A single value is a list of one. All are empty for a tensor.
  struct Attribute {
    std::vector<int64_t> ints;
    std::vector<double> reals;
    std::vector<std::string> texts;
  };
  struct Node {
    std::string name;
    std::string op_type;
    std::vector<std::vector<Extent>> shapes;  ///< Of the inputs and then the outputs.
    std::map<std::string, Attribute> attributes;
  };

  std::string name;
  std::vector<Parameter> inputs;
  std::vector<Parameter> outputs;
  std::vector<Node> nodes;
};

}  // namespace onnx2cpp
