// What libonnx knows about ONNX's operators.
#pragma once

#include "compiler/import/call.h"
#include "compiler/import/document.h"

namespace onnx2cpp::importer {

struct Schema {
  int since_version = 1;
  Attributes defaults;
  /// For each output, the input whose element type it shares, or -1. The last entry repeats.
  std::vector<int> type_sources;
};

/// The definition in force at `opset`, or else the first one: runtimes accept some operators early.
std::optional<Schema> find_schema(std::string_view domain, std::string_view op_type, int opset);

/// Throws ModelError if the node has an attribute or an input that no version of its operator has, since
/// ignoring it could give wrong results. Those of other versions pass: converters leave them behind.
void check_signature(const NodeDef& node);

/// Unset for a domain that ONNX does not define.
std::optional<int> newest_opset(std::string_view domain);

/// ONNX's definition of an operator in terms of others, for the types and attributes of one call.
FunctionDef standard_function(const Call& call);

}  // namespace onnx2cpp::importer
