// The labels of outputs that ONNX defines as maps.
#pragma once

#include "compiler/import/document.h"

namespace onnx2cpp::importer {

/// What the columns of the tensor `name` stand for, if a ZipMap makes it.
Labels column_labels(const GraphDef& graph, const std::string& name);

}  // namespace onnx2cpp::importer
