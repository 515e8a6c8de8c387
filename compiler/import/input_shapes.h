// Decides the shapes of a model's inputs from what it declares and what the options say.
#pragma once

#include "compiler/import/document.h"
#include "compiler/ir/model.h"
#include "onnx2cpp/model_options.h"

namespace onnx2cpp::importer {

/// Fills in the inputs of `model`'s signature and the dimensions that callers give, and notes any
/// batch size that it chooses. Inputs with an initializer or in `options.constants` are left out.
void declare_inputs(const GraphDef& graph, const ModelOptions& options, ir::Model& model);

/// Adds an entry to the signature's dims for each extent of `output` that is not a number and has none.
void declare_derived_dims(const ir::Port& output, ir::Signature& signature);

/// `name`, with a number after it if one of the signature's dims has it already.
std::string unique_dim_name(const std::string& name, const ir::Signature& signature);

/// Throws ModelError unless the input is a tensor of a supported type.
ElementType type_of(const InputDef& input);

/// Throws UsageError, listing the inputs, if `option` names one that the graph lacks.
const InputDef& find_input(const GraphDef& graph, const std::string& name, std::string_view option);

}  // namespace onnx2cpp::importer
