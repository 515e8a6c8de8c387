// Changes to raw bytes seldom get past protobuf, so these are made to fields.
#include "tests/fuzz/parsers/mutate_model.h"

#include <onnx/defs/schema.h>
#include <onnx/onnx_pb.h>

#include <array>
#include <cmath>
#include <cstring>
#include <numeric>
#include <random>

namespace onnx2cpp::fuzz {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

constexpr auto kIntegers = std::to_array<int64_t>(
    {255, 256, 65537, INT32_MAX, INT32_MIN, int64_t{1} << 32, int64_t{1} << 62, INT64_MAX, INT64_MIN});
constexpr auto kFloats =
    std::to_array<float>({0, -1, 0.5F, 1, 3, 1e-30F, 1e10F, 3e38F, INFINITY, -INFINITY, NAN});

template <typename Action>
void visit(Message& message, const Action& action) {
  action(message);
  const auto* reflection = message.GetReflection();
  std::vector<const FieldDescriptor*> fields;
  reflection->ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    if (field->message_type() == nullptr) continue;
    if (!field->is_repeated()) visit(*reflection->MutableMessage(&message, field), action);
    for (int i = 0; field->is_repeated() && i < reflection->FieldSize(message, field); ++i)
      visit(*reflection->MutableRepeatedMessage(&message, field, i), action);
  }
}

class Mutator {
 public:
  Mutator(onnx::ModelProto& model, unsigned seed) : model_(model), random_(seed) {}

  void mutate() {
    for (int changes = 1 + below(3), tries = 0; changes > 0 && tries < 100; ++tries) {
      const bool changed = [&] {
        switch (below(8)) {
          case 0: return change<onnx::OperatorSetIdProto>();
          case 1: return change<onnx::TensorShapeProto>();
          case 2: return change<onnx::TypeProto::Tensor>();
          case 3: return change<onnx::TensorProto>();
          case 4:
          case 5: return change<onnx::AttributeProto>();
          default: return change<onnx::NodeProto>();
        }
      }();
      if (changed) --changes;
    }
  }

 private:
  int below(size_t count) { return static_cast<int>(random_() % count); }
  int64_t integer() {
    return below(6) == 0 ? kIntegers[below(kIntegers.size())] : below(below(2) == 0 ? 6 : 20) - 2;
  }
  int element_type() { return below(onnx::TensorProto::DataType_MAX + 1); }

  /// One of the model's messages of this type, or null.
  template <typename Proto>
  Proto* any() {
    std::vector<Message*> found;
    visit(model_, [&](Message& each) {
      if (each.GetDescriptor() == Proto::descriptor()) found.push_back(&each);
    });
    return found.empty() ? nullptr : static_cast<Proto*>(found[below(found.size())]);
  }

  template <typename Proto>
  bool change() {
    auto* proto = any<Proto>();
    if (proto != nullptr) change(*proto);
    return proto != nullptr;
  }

  /// Adds, replaces or removes an element, or swaps two.
  template <typename List, typename Element>
  void change_list(List& list, const Element& element) {
    const int kind = list.empty() ? 0 : below(6);
    if (kind == 0) *list.Add() = element;
    if (kind == 1) list.erase(list.begin() + below(list.size()));
    if (kind == 2) list.SwapElements(below(list.size()), below(list.size()));
    if (kind > 2) list[below(list.size())] = element;
  }

  void change(onnx::OperatorSetIdProto& opset) { opset.set_version(below(28)); }
  void change(onnx::TypeProto::Tensor& type) { type.set_elem_type(element_type()); }

  void change(onnx::TensorShapeProto& shape) {
    onnx::TensorShapeProto::Dimension dim;
    dim.set_dim_value(integer());
    if (below(3) == 0) dim.set_dim_param(below(2) == 0 ? "m" : "n");
    change_list(*shape.mutable_dim(), dim);
  }

  void change(onnx::TensorProto& tensor) {
    std::string& raw = *tensor.mutable_raw_data();
    const auto overwrite = [&](auto value) {
      if (raw.size() >= sizeof value)
        std::memcpy(&raw[below(raw.size() / sizeof value) * sizeof value], &value, sizeof value);
    };
    const int kind = below(6);
    if (kind == 0) tensor.set_data_type(element_type());
    if (kind == 1 || kind == 2) reshape(tensor);
    if (kind < 3) return;
    switch (tensor.data_type()) {
      case onnx::TensorProto::FLOAT: overwrite(kFloats[below(kFloats.size())]); break;
      case onnx::TensorProto::INT32: overwrite(static_cast<int32_t>(integer())); break;
      case onnx::TensorProto::INT64: overwrite(integer()); break;
      default: overwrite(static_cast<uint8_t>(random_()));
    }
  }

  /// The data is cut or padded to fit, where that is little.
  void reshape(onnx::TensorProto& tensor) {
    const auto elements = [&] {
      return std::accumulate(tensor.dims().begin(), tensor.dims().end(), 1.0, std::multiplies<double>());
    };
    const double width = static_cast<double>(tensor.raw_data().size()) / elements();
    change_list(*tensor.mutable_dims(), integer());
    const double size = width * elements();
    if (size >= 0 && size < 4096) tensor.mutable_raw_data()->resize(static_cast<size_t>(size));
  }

  void change(onnx::AttributeProto& attribute) {
    const float real = kFloats[below(kFloats.size())];
    if (below(20) == 0) attribute.set_type(static_cast<onnx::AttributeProto::AttributeType>(below(9)));
    switch (attribute.type()) {
      case onnx::AttributeProto::INT: attribute.set_i(integer()); break;
      case onnx::AttributeProto::FLOAT: attribute.set_f(real); break;
      case onnx::AttributeProto::INTS: change_list(*attribute.mutable_ints(), integer()); break;
      case onnx::AttributeProto::FLOATS: change_list(*attribute.mutable_floats(), real); break;
      case onnx::AttributeProto::STRINGS:
        change_list(*attribute.mutable_strings(), std::string(below(3), 'a'));
        break;
      default: attribute.set_s(any<onnx::AttributeProto>()->s());
    }
  }

  void change(onnx::NodeProto& node) {
    static const std::vector<onnx::OpSchema> kSchemas = onnx::OpSchemaRegistry::get_all_schemas();
    const onnx::NodeProto& other = *any<onnx::NodeProto>();
    const auto& names = below(2) == 0 ? other.input() : other.output();
    const std::string name = names.empty() || below(8) == 0 ? "" : names[below(names.size())];
    switch (below(7)) {
      case 0:
      case 1: change_list(*node.mutable_input(), name); break;
      case 2: change_list(*node.mutable_output(), name.empty() ? name : name + "_"); break;
      case 3: {
        const onnx::OpSchema& schema = kSchemas[below(kSchemas.size())];
        node.set_op_type(schema.Name());
        node.set_domain(schema.domain());
        node.clear_attribute();
        break;
      }
      default: change_attributes(node);
    }
  }

  void change_attributes(onnx::NodeProto& node) {
    const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(node.op_type(), node.domain());
    if (schema == nullptr || schema->attributes().empty()) return;
    const auto& [name, known] = *std::next(schema->attributes().begin(), below(schema->attributes().size()));
    onnx::AttributeProto attribute;
    attribute.set_name(name);
    attribute.set_type(known.type);
    change_list(*node.mutable_attribute(), attribute);
    for (int count = 1 + below(4); count > 0 && node.attribute_size() > 0; --count)
      change(*node.mutable_attribute(node.attribute_size() - 1));
  }

  onnx::ModelProto& model_;
  std::mt19937 random_;
};

}  // namespace

std::string mutate_model(const std::string& bytes, unsigned seed) {
  onnx::ModelProto model;
  if (!model.ParseFromString(bytes)) return {};
  Mutator(model, seed).mutate();
  return model.SerializeAsString();
}

}  // namespace onnx2cpp::fuzz
