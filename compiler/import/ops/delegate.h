// Lets one operator be lowered as another.
#pragma once

#include "compiler/import/ops/common.h"

namespace onnx2cpp::importer {

/// The first result of ONNX's operator `name` on `inputs`, with the attributes of `call`. Null inputs
/// are omitted ones. Without `opset`, the operator has its newest meaning.
Value delegate(Call call, std::string_view name, const Values& inputs, std::optional<int> opset = {});

}  // namespace onnx2cpp::importer
