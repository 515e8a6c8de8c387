// Decodes the ways in which a file can store a tensor.
#include <algorithm>
#include <cstring>

#include "compiler/base/dim.h"
#include "compiler/import/external_data.h"
#include "compiler/import/limits.h"
#include "compiler/import/messages.h"
#include "compiler/import/proto/convert.h"
#include "compiler/import/strings.h"
#include "compiler/ir/array.h"

namespace onnx2cpp::importer {
namespace {

using Bytes = std::vector<std::byte>;

size_t element_bytes(ElementType type) { return bytes_of(ir::storage_type(type)); }

size_t byte_count(const Tensor& tensor) {
  check_shape(to_shape(tensor.shape));
  if (std::ranges::any_of(tensor.shape, [](int64_t extent) { return extent < 0; })) {
    fail("the tensor has a negative extent");
  }
  const Shape stored = ir::storage_shape(tensor.type, to_shape(tensor.shape));
  return (element_count(stored) * static_cast<int64_t>(element_bytes(tensor.type))).value();
}

/// Narrow types are stored in the low bytes of wider numbers.
template <typename Field>
Bytes low_bytes(const Field& values, size_t width) {
  Bytes bytes(values.size() * width);
  for (int i = 0; i < values.size(); ++i) std::memcpy(&bytes[i * width], values.data() + i, width);
  return bytes;
}

Bytes stored_bytes(const onnx::TensorProto& proto, const Tensor& tensor, const std::filesystem::path& file) {
  if (proto.data_location() == onnx::TensorProto::EXTERNAL) {
    std::map<std::string, std::string> fields;
    for (const auto& field : proto.external_data()) fields[field.key()] = field.value();
    return read_external_data(file, fields, byte_count(tensor));
  }
  if (!proto.raw_data().empty()) {
    const auto raw = std::as_bytes(std::span(proto.raw_data()));
    return {raw.begin(), raw.end()};
  }
  const size_t width = element_bytes(tensor.type);
  switch (tensor.type) {
    case ElementType::Float32: return low_bytes(proto.float_data(), width);
    case ElementType::Float64: return low_bytes(proto.double_data(), width);
    case ElementType::Int64: return low_bytes(proto.int64_data(), width);
    case ElementType::UInt32:
    case ElementType::UInt64: return low_bytes(proto.uint64_data(), width);
    default: return low_bytes(proto.int32_data(), width);
  }
}

/// The row-major position of each value. A file gives either these or rows of coordinates.
std::vector<int64_t> sparse_positions(const ir::Array& indices, const std::vector<int64_t>& shape) {
  const std::vector<int64_t> limits =
      indices.shape().size() == 2 ? shape : std::vector{element_count(to_shape(shape)).value()};
  const std::vector<int64_t> coordinates = indices.to_ints();
  if (limits.empty() || coordinates.size() % limits.size() != 0)
    fail("the sparse indices have a wrong shape");
  std::vector<int64_t> positions(coordinates.size() / limits.size());
  for (size_t i = 0; i < coordinates.size(); ++i) {
    const int64_t limit = limits[i % limits.size()];
    if (coordinates[i] < 0 || coordinates[i] >= limit) fail("a sparse index is out of range");
    int64_t& position = positions[i / limits.size()];
    position = position * limit + coordinates[i];
  }
  return positions;
}

using Locations = std::set<std::string>;

void collect_locations(const onnx::GraphProto& graph, Locations& locations);

void collect_locations(const onnx::TensorProto& tensor, Locations& locations) {
  if (tensor.data_location() != onnx::TensorProto::EXTERNAL) return;
  for (const auto& field : tensor.external_data()) {
    if (field.key() == "location") locations.insert(field.value());
  }
}

void collect_locations(const onnx::SparseTensorProto& tensor, Locations& locations) {
  collect_locations(tensor.values(), locations);
  collect_locations(tensor.indices(), locations);
}

void collect_locations(const onnx::AttributeProto& attribute, Locations& locations) {
  collect_locations(attribute.t(), locations);
  collect_locations(attribute.sparse_tensor(), locations);
  collect_locations(attribute.g(), locations);
}

void collect_locations(const onnx::NodeProto& node, Locations& locations) {
  for (const auto& attribute : node.attribute()) collect_locations(attribute, locations);
}

void collect_locations(const onnx::GraphProto& graph, Locations& locations) {
  for (const auto& dense : graph.initializer()) collect_locations(dense, locations);
  for (const auto& sparse : graph.sparse_initializer()) collect_locations(sparse, locations);
  for (const auto& node : graph.node()) collect_locations(node, locations);
}

}  // namespace

std::set<std::string> external_data_locations(const std::filesystem::path& model) {
  onnx::ModelProto proto;
  with_place(model.string(), [&] { parse_file(model, "model", proto); });
  Locations locations;
  collect_locations(proto.graph(), locations);
  for (const auto& function : proto.functions()) {
    for (const auto& node : function.node()) collect_locations(node, locations);
    for (const auto& attribute : function.attribute_proto()) collect_locations(attribute, locations);
  }
  std::erase_if(locations, [&](const std::string& location) { return !can_locate(model, location); });
  return locations;
}

std::optional<ElementType> supported_type(int64_t code) {
  using enum ElementType;
  for (const ElementType type :
       {Float32,    UInt8,          Int8,    UInt16, Int16,      Int32,      Int64,        String,
        Bool,       Float16,        Float64, UInt32, UInt64,     BFloat16,   Float8E4M3FN, Float8E4M3FNUZ,
        Float8E5M2, Float8E5M2FNUZ, UInt4,   Int4,   Float4E2M1, Float8E8M0, UInt2,        Int2}) {
    if (static_cast<int64_t>(type) == code) return type;
  }
  return std::nullopt;
}

std::string type_name(int64_t code) {
  if (code < onnx::TensorProto::DataType_MIN || code > onnx::TensorProto::DataType_MAX) {
    return "number " + std::to_string(code);
  }
  std::string name = onnx::TensorProto::DataType_Name(static_cast<onnx::TensorProto::DataType>(code));
  for (char& letter : name) letter = std::tolower(letter, std::locale::classic());
  return name;
}

ElementType element_type(int64_t code) {
  const std::optional<ElementType> type = supported_type(code);
  if (!type) fail("the element type {} is not supported", type_name(code));
  return *type;
}

ElementType element_type(const std::string& name) {
  onnx::TensorProto::DataType code{};
  if (!onnx::TensorProto::DataType_Parse(name, &code)) fail("{} is not an element type", quote(name));
  return element_type(code);
}

Tensor decode(const onnx::TensorProto& proto, const std::filesystem::path& file) {
  Tensor tensor{element_type(proto.data_type()), {proto.dims().begin(), proto.dims().end()}};
  if (tensor.type == ElementType::String) {
    byte_count(tensor);  // It refuses negative extents.
    return string_tensor(tensor.shape, {proto.string_data().begin(), proto.string_data().end()});
  }
  tensor.bytes = stored_bytes(proto, tensor, file);
  if (tensor.bytes.size() != byte_count(tensor)) {
    fail("the tensor holds {} bytes, but {} {} needs {}", tensor.bytes.size(), name_of(tensor.type),
         to_string(to_shape(tensor.shape)), byte_count(tensor));
  }
  if (tensor.type == ElementType::Bool) {
    for (std::byte& each : tensor.bytes) each = std::min(each, std::byte{1});
  }
  return tensor;
}

Tensor decode(const onnx::SparseTensorProto& proto, const std::filesystem::path& file) {
  const Tensor values = decode(proto.values(), file);
  if (values.type == ElementType::String || ir::is_packed(values.type))
    fail("a sparse tensor of {} is not supported; store it densely", name_of(values.type));
  Tensor dense{values.type, {proto.dims().begin(), proto.dims().end()}};
  const size_t size = byte_count(dense);
  kImpliedElements.check(static_cast<int64_t>(size / element_bytes(dense.type)));
  dense.bytes.resize(size);
  if (values.bytes.empty()) return dense;
  const std::vector<int64_t> positions =
      sparse_positions(ir::to_array(decode(proto.indices(), file)), dense.shape);
  const size_t width = element_bytes(dense.type);
  if (positions.size() * width != values.bytes.size())
    fail("the sparse tensor needs one index for each value");
  for (size_t i = 0; i < positions.size(); ++i) {
    std::memcpy(&dense.bytes[positions[i] * width], &values.bytes[i * width], width);
  }
  return dense;
}

}  // namespace onnx2cpp::importer
