// Walks a document's graphs and functions, and has each node's operator lower it.
#pragma once

#include "compiler/import/call.h"
#include "compiler/import/custom_operators.h"
#include "compiler/import/document.h"

namespace onnx2cpp::importer {

/// Returns the values of `outputs` in the document's main graph, given those of its inputs.
TypedValues lower_graph(const Document& document, std::map<std::string, Binding> inputs,
                        const std::vector<std::string>& outputs, const Bounds& bounds, ir::Builder& builder,
                        CustomOperators& custom, std::vector<std::string>& notes);

}  // namespace onnx2cpp::importer
