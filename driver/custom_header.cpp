// As in header.cpp, text from the model appears only in line comments, through `{:?}`.
#include "driver/custom_header.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "driver/header.h"
#include "driver/names.h"

namespace onnx2cpp::driver {
namespace {

using Attribute = CustomFunction::Attribute;

/// Calls `visit` with the name of each tensor parameter, in order.
void for_each_tensor(const CustomFunction& function, const auto& visit) {
  for (const auto& input : function.inputs) visit(fmt::format("input{}", input.position), input);
  for (const auto& output : function.outputs) visit(fmt::format("output{}", output.position), output);
}

/// The attribute's numbers as C literals. Empty if it has none, or one that no literal spells.
std::vector<std::string> literals(const Attribute& attribute) {
  std::vector<std::string> texts;
  for (const int64_t value : attribute.ints)
    texts.push_back(value == INT64_MIN ? "INT64_MIN" : std::to_string(value));
  for (const double value : attribute.reals) {
    if (!std::isfinite(value)) return {};
    texts.push_back(fmt::format("{:#}f", static_cast<float>(value)));
  }
  return texts;
}

std::string describe(const Attribute& attribute) {
  if (!attribute.ints.empty()) return fmt::format("{}", fmt::join(attribute.ints, ", "));
  if (!attribute.texts.empty()) return fmt::format("{:?}", fmt::join(attribute.texts, ", "));
  if (attribute.reals.empty()) return "a tensor or an empty list";
  return fmt::format("{}",
                     fmt::join(std::vector<float>(attribute.reals.begin(), attribute.reals.end()), ", "));
}

std::string describe_nodes(const CustomFunction& function) {
  std::string text;
  for (size_t number = 0; number < function.nodes.size(); ++number) {
    const CustomFunction::Node& node = function.nodes[number];
    text += fmt::format("//\n// Node {}: {:?}, {:?}.\n", number, node.op_type, node.name);
    auto shape = node.shapes.begin();
    for_each_tensor(function, [&](const std::string& name, const CustomFunction::Parameter& tensor) {
      text += fmt::format("//   {} is {}.\n", name, onnx2cpp::type_and_shape(tensor.type, *shape++));
    });
    for (const auto& [name, attribute] : node.attributes)
      text += fmt::format("//   {:?} is {}.\n", name, describe(attribute));
  }
  return text;
}

/// An initialiser with an entry for each node, if all have equally many numbers in the attribute.
std::optional<std::string> attribute_table(const CustomFunction& function, const std::string& name) {
  const size_t count = literals(function.nodes[0].attributes.at(name)).size();
  std::vector<std::string> entries;
  for (const CustomFunction::Node& node : function.nodes) {
    if (!node.attributes.contains(name)) return std::nullopt;
    const std::vector<std::string> values = literals(node.attributes.at(name));
    if (values.empty() || values.size() != count) return std::nullopt;
    entries.push_back(count == 1 ? values[0] : fmt::format("{{{}}}", fmt::join(values, ", ")));
  }
  return fmt::format("{{{}}}", fmt::join(entries, ", "));
}

/// The generated code has the bytes of a string as unsigned.
std::string pointee(ElementType type) {
  return c_type(type == ElementType::String ? ElementType::UInt8 : type);
}

std::string prototype(const CustomFunction& function) {
  std::vector<std::string> parameters = {"void* user"};
  for_each_tensor(function, [&](const std::string& name, const CustomFunction::Parameter& tensor) {
    parameters.push_back(
        fmt::format("{}{}* {}", name.starts_with("input") ? "const " : "", pointee(tensor.type), name));
  });
  for_each_tensor(function, [&](const std::string& name, const CustomFunction::Parameter& tensor) {
    for (int axis = 0; axis < tensor.rank; ++axis)
      parameters.push_back(fmt::format("int64_t {}_dim{}", name, axis));
  });
  parameters.emplace_back("int64_t node");
  return with_list("onnx2cpp_status " + function.name, parameters);
}

}  // namespace

std::string declare_custom_functions(const Report& report) {
  std::string text;
  Scope macros(report.name);
  for (const CustomFunction& function : report.custom_functions) {
    text += fmt::format(R"(
// You define this function. `user` is the context's. Tensors are dense and row-major at the extents that
// follow them, and one of a lower rank has extents of 1 in front. It must fill its outputs and return
// ONNX2CPP_OK; any other status ends the run, which returns it. `node` says which of these calls it:
{}{};
)",
                        describe_nodes(function), prototype(function));
    std::string tables;
    for (const auto& [name, attribute] : function.nodes[0].attributes) {
      const std::optional<std::string> table = attribute_table(function, name);
      if (!table) continue;
      const std::string macro = macros.declare(function.name + "_" + name, "attribute");
      tables += fmt::format("#define {} {}\n", upper_case(report.name + "_ATTRIBUTE_" + macro), *table);
    }
    if (!tables.empty())
      text += "// Initialisers of arrays that hold an attribute for each `node`.\n" + tables;
  }
  return text;
}

}  // namespace onnx2cpp::driver
