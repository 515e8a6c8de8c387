#pragma once

#include <string>
#include <vector>

#include "compiler/ir/graph.h"
#include "onnx2cpp/container.h"
#include "onnx2cpp/custom_function.h"
#include "onnx2cpp/tensor.h"

namespace onnx2cpp::ir {

/// An input or output as callers see it. The graph has it in its `storage_type` and `storage_shape`.
struct Port {
  std::string name;
  ElementType type = ElementType::Float32;
  Shape shape;  ///< Each extent is a constant or the `value` of one of the signature's dims.
  Labels labels;
};

/// An extent that is known only at run time.
struct RunTimeDim {
  std::string name;  ///< Unique in the signature. It may be text from the model.
  /// For a dimension that callers give, `offset + step * symbol` with a symbol of its own, so that
  /// arithmetic knows its multiples. Otherwise an expression over any of the graph's symbols.
  Dim value;
  bool from_caller = false;

  int64_t step() const { return from_caller ? value.terms()[0].coefficient : 1; }
  const std::string& symbol() const { return value.name(); }
};

/// A symbol whose value the entry finds by itself.
struct HiddenDim {
  enum class Source : uint8_t {
    Seed,      ///< The low 31 bits of the context's seed.
    Presence,  ///< 1 if the pointer to input `input` is not null, or else 0.
    State,     ///< Kept in the state. It starts at its least value, and becomes `next` after each run.
  };
  Source source = Source::Seed;
  Dim symbol;
  int input = 0;
  Dim next;  ///< The graph must check that it is within the symbol's bounds.
};

/// The graph's parameters are the inputs and then the states, and its results are the outputs and then
/// the states' next values. A next value must fit the largest extents of its state.
struct Signature {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<RunTimeDim> dims;
  std::vector<Port> states;  ///< Their extents are constants, or follow from hidden dims.
  std::vector<HiddenDim> hidden_dims;
  std::vector<Container> containers;
};

struct Model {
  Signature signature;
  Graph graph;
  std::vector<std::string> notes;     ///< Choices made for the user, such as a batch size of 1.
  std::vector<std::string> warnings;  ///< Parts of the model that fail if they are run.
  std::vector<CustomFunction> custom_functions;
};

}  // namespace onnx2cpp::ir
