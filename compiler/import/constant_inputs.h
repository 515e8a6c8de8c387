#pragma once

#include <string>
#include <variant>

#include "compiler/import/document.h"
#include "compiler/import/element_types.h"

namespace onnx2cpp::importer {

/// The value that `--const` gives an input. Throws UsageError if it does not fit the declaration.
TypedValue constant_input(const InputDef& input, const std::variant<std::string, Tensor>& given,
                          ir::Builder& builder);

}  // namespace onnx2cpp::importer
