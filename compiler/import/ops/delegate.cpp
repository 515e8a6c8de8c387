#include "compiler/import/ops/delegate.h"

#include "compiler/import/schemas.h"

namespace onnx2cpp::importer {

Value delegate(Call call, std::string_view name, const Values& inputs, std::optional<int> opset) {
  call.opset = opset.value_or(*newest_opset(kOnnxDomain));
  const Attributes defaults = find_schema(kOnnxDomain, name, call.opset)->defaults;
  call.attributes.insert(defaults.begin(), defaults.end());
  NodeDef node = *call.node;
  node.op_type = name;
  node.outputs.resize(1);
  call.node = &node;
  call.arguments.clear();
  for (const Value x : inputs)
    call.arguments.push_back({x ? TypedValue{x, plain_element_type(x.type())} : TypedValue()});
  return find_operator(kOnnxDomain, name)->lower(call).values.at(0);
}

}  // namespace onnx2cpp::importer
