#include "compiler/import/schemas.h"

#include <onnx/defs/schema.h>

#include <algorithm>

#include "compiler/import/messages.h"
#include "compiler/import/proto/convert.h"
#include "compiler/import/spelling.h"

namespace onnx2cpp::importer {
namespace {

std::string registry_domain(std::string_view domain) {
  return domain == kOnnxDomain ? "" : std::string(domain);
}

const onnx::OpSchema* lookup(std::string_view domain, std::string_view op_type, int opset) {
  const int newest = newest_opset(domain).value_or(0);
  for (int version = std::min(opset, newest); version <= newest; ++version) {
    const auto* schema =
        onnx::OpSchemaRegistry::Schema(std::string(op_type), version, registry_domain(domain));
    if (schema != nullptr) return schema;
  }
  return nullptr;
}

/// Newest first.
std::vector<const onnx::OpSchema*> versions_of(const NodeDef& node) {
  std::vector<const onnx::OpSchema*> versions;
  int opset = newest_opset(node.domain).value_or(0);
  while (const auto* schema =
             onnx::OpSchemaRegistry::Schema(node.op_type, opset, registry_domain(node.domain))) {
    versions.push_back(schema);
    opset = schema->since_version() - 1;
  }
  return versions;
}

class BodyContext : public onnx::FunctionBodyBuildContext {
 public:
  explicit BodyContext(const Call& call) : call_(&call), types_(call.input_count()) {
    for (int i = 0; i < call.input_count(); ++i) {
      if (!call.has_input(i)) continue;
      auto* tensor = types_[i].mutable_tensor_type();
      tensor->set_elem_type(static_cast<int>(call.typed_input(i).type));
      auto* shape = tensor->mutable_shape();
      for (const Dim& extent : call.input(i).shape()) {
        auto* dim = shape->add_dim();
        if (extent.is_constant()) dim->set_dim_value(extent.value());
      }
    }
  }

  const onnx::AttributeProto* getAttribute(const std::string& name) const override {
    return call_->has(name) ? call_->attribute(name).proto.get() : nullptr;
  }
  bool hasInput(int position) const override { return call_->has_input(position); }
  bool hasOutput(int position) const override { return call_->has_output(position); }
  const onnx::TypeProto* getInputType(int position) const override {
    return hasInput(position) ? &types_[position] : nullptr;
  }

 private:
  const Call* call_;
  std::vector<onnx::TypeProto> types_;
};

bool build_body(const onnx::OpSchema& schema, const Call& call, onnx::FunctionProto& body) {
  // Every body of one schema means the same, and names the opset that it is written in.
  if (schema.HasContextDependentFunction()) {
    const int version = schema.context_dependent_function_opset_versions().back();
    return schema.BuildContextDependentFunction(BodyContext(call), body, version);
  }
  ensure(schema.HasFunction(), "an operator without a function body is listed as having one");
  body = *schema.GetFunction(schema.function_opset_versions().back());
  return true;
}

}  // namespace

std::optional<int> newest_opset(std::string_view domain) {
  const auto& ranges = onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map();
  const auto found = ranges.find(registry_domain(domain));
  if (found == ranges.end()) return std::nullopt;
  return found->second.second;
}

std::optional<Schema> find_schema(std::string_view domain, std::string_view op_type, int opset) {
  const onnx::OpSchema* found = lookup(domain, op_type, opset);
  if (found == nullptr) return std::nullopt;
  Schema schema{found->since_version()};
  for (const auto& [name, attribute] : found->attributes()) {
    if (attribute.default_value.has_type()) schema.defaults[name] = convert(attribute.default_value, {});
  }
  const auto& inputs = found->inputs();
  for (const auto& output : found->outputs()) {
    const auto same =
        std::ranges::find(inputs, output.GetTypeStr(), &onnx::OpSchema::FormalParameter::GetTypeStr);
    schema.type_sources.push_back(same == inputs.end() ? -1 : static_cast<int>(same - inputs.begin()));
  }
  return schema;
}

void check_signature(const NodeDef& node) {
  const std::vector<const onnx::OpSchema*> versions = versions_of(node);
  if (versions.empty()) return;
  int most_inputs = 0;
  std::set<std::string> known;
  for (const onnx::OpSchema* schema : versions) {
    most_inputs = std::max(most_inputs, schema->max_input());
    for (const auto& [name, attribute] : schema->attributes()) known.insert(name);
  }
  for (int i = most_inputs; i < length(node.inputs); ++i) {
    if (!node.inputs[i].empty())
      fail("it has {} inputs, and the operator takes at most {}, so the model is invalid", node.inputs.size(),
           most_inputs);
  }
  for (const auto& [name, attribute] : node.attributes) {
    // ONNX leaves names with two underscores to tools.
    if (known.contains(name) || name.starts_with("__")) continue;
    fail("the operator has no attribute {}{}, so the model is invalid; correct it or remove it", quote(name),
         suggestion(name, known));
  }
}

FunctionDef standard_function(const Call& call) {
  const onnx::OpSchema* schema = lookup(call.node->domain, call.node->op_type, call.opset);
  ensure(schema != nullptr, "an operator without a schema is listed as having a function body");
  for (int i = 0; i < schema->min_input(); ++i) call.input(i);  // ONNX's builders take these for granted.
  const auto body = std::make_shared<onnx::FunctionProto>();
  bool built = false;
  try {
    built = build_body(*schema, call, *body);
  } catch (const InternalError&) {
    throw;
  } catch (const std::exception& error) {
    fail("ONNX rejects it: {}", printable(error.what()));
  }
  if (!built) fail("ONNX does not define it for these types and attributes");
  FunctionDef function = convert(*body, {body});
  function.opsets.emplace(kOnnxDomain, *newest_opset(kOnnxDomain));  // Previews leave it unsaid.
  return function;
}

}  // namespace onnx2cpp::importer
