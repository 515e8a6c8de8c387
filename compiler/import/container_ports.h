// Sequences and optionals among a model's inputs and outputs, which callers see as tensors.
#pragma once

#include "compiler/import/call.h"
#include "compiler/ir/model.h"
#include "onnx2cpp/model_options.h"

namespace onnx2cpp::importer {

/// Replaces each input of `graph` that is a sequence by its elements, and takes the sequences' lengths out
/// of `options`. Returns the inputs that are containers.
std::vector<Container> split_sequence_inputs(GraphDef& graph, ModelOptions& options);

/// The parameter of the input `name`. For an optional one that is a copy, or zeros if the pointer
/// is null, so that nothing else in the graph reads through the pointer.
ir::Value readable_input(ir::Value parameter, const std::string& name, ir::Signature& signature);

/// Adds the signature's containers to `inputs`, which has the values of their tensors.
std::map<std::string, Binding> with_containers(std::map<std::string, Binding> inputs,
                                               const ir::Signature& signature);

/// The tensors that callers get for an output, with their names. A container is added to the signature.
std::vector<std::pair<std::string, TypedValue>> output_tensors(const std::string& name,
                                                               const TypedValue& output,
                                                               ir::Signature& signature);

}  // namespace onnx2cpp::importer
