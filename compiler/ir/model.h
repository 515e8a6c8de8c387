#pragma once

#include <string>
#include <vector>

#include "compiler/ir/graph.h"
#include "onnx2cpp/tensor.h"

namespace onnx2cpp::ir {

/// An input or output as callers see it. The graph has it in `storage_type(type)`.
struct Port {
  std::string name;
  ElementType type = ElementType::Float32;
  Shape shape;  ///< Each extent is a constant or the `value` of one of the signature's dims.
};

/// An extent that is known only at run time.
struct RunTimeDim {
  std::string name;  ///< Unique in the signature. It may be text from the model.
  /// For a dimension that callers give, `offset + step * symbol` with a symbol of its own, so that
  /// arithmetic knows its multiples. Otherwise an expression over those symbols.
  Dim value;
  bool from_caller = false;

  int64_t step() const { return from_caller ? value.terms()[0].coefficient : 1; }
  const std::string& symbol() const { return value.terms()[0].factors[0]->text; }
};

struct Signature {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<RunTimeDim> dims;
};

struct Model {
  Signature signature;
  Graph graph;
  std::vector<std::string> notes;     ///< Choices made for the user, such as a batch size of 1.
  std::vector<std::string> warnings;  ///< Parts of the model that fail if they are run.
};

}  // namespace onnx2cpp::ir
