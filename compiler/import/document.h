// An ONNX file as plain structs, so that only the sources in proto/ pay for protobuf's headers.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "onnx2cpp/tensor.h"

namespace onnx {
class AttributeProto;
}  // namespace onnx

namespace onnx2cpp::importer {

/// The domain of ONNX's own operators, which files also spell as "".
constexpr std::string_view kOnnxDomain = "ai.onnx";

struct GraphDef;

/// Decodes a tensor when it is called, so that unused weights cost nothing and cannot be at fault.
using StoredTensor = std::function<Tensor()>;

/// A single number or string is a list of one.
struct Attribute {
  std::vector<int64_t> ints;
  std::vector<double> reals;
  std::vector<std::string> texts;
  StoredTensor tensor;
  std::shared_ptr<const GraphDef> graph;
  std::string reference;  ///< The attribute of the enclosing function that gives the value, if any.
  std::shared_ptr<const onnx::AttributeProto> proto;  ///< For libonnx's function builders.
};

using Attributes = std::map<std::string, Attribute, std::less<>>;

struct NodeDef {
  std::string name;  ///< Its first output's, if the file gives it none.
  std::string domain;
  std::string op_type;
  std::string overload;
  std::vector<std::string> inputs;    ///< An omitted one is "".
  std::vector<std::string> outputs;   ///< Likewise.
  std::vector<std::string> captures;  ///< The outer values that its subgraphs read.
  Attributes attributes;
};

struct DeclaredExtent {
  std::optional<int64_t> value;
  std::string name;  ///< Of a symbolic dimension. It may be empty.
};

struct InputDef {
  std::string name;
  std::optional<ElementType> type;  ///< Unset unless it holds tensors of a supported type.
  std::string type_name;
  std::optional<std::vector<DeclaredExtent>> shape;  ///< Of each tensor.
  bool is_sequence = false;
  bool is_optional = false;
};

struct GraphDef {
  std::vector<InputDef> inputs;
  std::vector<std::string> outputs;
  std::map<std::string, StoredTensor> initializers;
  std::vector<NodeDef> nodes;
  /// Of the outputs of nodes. Files carry stale ones, so they serve only where nothing else can tell.
  std::map<std::string, InputDef> declarations;
};

/// Versions by domain.
using Opsets = std::map<std::string, int, std::less<>>;

struct FunctionDef {
  GraphDef body;
  Opsets opsets;
  Attributes defaults;
};

struct Document {
  GraphDef graph;
  Opsets opsets;
  /// By domain, name and overload.
  std::map<std::tuple<std::string, std::string, std::string>, FunctionDef> functions;

  /// The model's own function that `node` calls, or null.
  const FunctionDef* function_of(const NodeDef& node) const {
    const auto found = functions.find({node.domain, node.op_type, node.overload});
    return found == functions.end() ? nullptr : &found->second;
  }
};

/// What a SequenceProto or an OptionalProto holds.
struct StoredContainer {
  bool is_sequence = false;
  std::vector<Tensor> tensors;
};

/// None of these names the file in its messages.
Document read_document(const std::filesystem::path& file);
Tensor read_tensor_file(const std::filesystem::path& file);
StoredContainer read_container_file(const std::filesystem::path& file, bool is_optional);

/// The type that ONNX numbers `code`. Throws ModelError if it is not supported.
ElementType element_type(int64_t code);
/// The same by ONNX's name for it, such as "FLOAT".
ElementType element_type(const std::string& name);

}  // namespace onnx2cpp::importer
