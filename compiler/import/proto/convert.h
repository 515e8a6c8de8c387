// Turns protobuf messages into the structs of document.h.
#pragma once

#include <onnx/onnx_pb.h>

#include "compiler/import/document.h"

namespace onnx2cpp::importer {

/// Where messages came from. What is converted from them keeps them alive.
struct Source {
  std::shared_ptr<const void> owner;
  std::filesystem::path file;  ///< External data is found from here.
};

/// `kind` is what the file should be, such as "model".
void parse_file(const std::filesystem::path& file, std::string_view kind, google::protobuf::Message& message);
/// Throws ModelError if the file, which has turned out not to be ONNX, is of a known format.
void refuse_other_format(const std::filesystem::path& file);

Attribute convert(const onnx::AttributeProto& proto, const Source& source);
FunctionDef convert(const onnx::FunctionProto& proto, const Source& source);

Tensor decode(const onnx::TensorProto& proto, const std::filesystem::path& file);
Tensor decode(const onnx::SparseTensorProto& proto, const std::filesystem::path& file);

std::optional<ElementType> supported_type(int64_t code);
/// The name of any type that ONNX has, for messages.
std::string type_name(int64_t code);

}  // namespace onnx2cpp::importer
