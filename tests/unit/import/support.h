// Models in ONNX's text format, written to files and imported.
#pragma once

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_exception.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <filesystem>
#include <string>
#include <vector>

#include "compiler/import/import.h"
#include "compiler/ir/evaluator.h"

namespace onnx2cpp::test {

using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::MessageMatches;
using Numbers = std::vector<double>;

/// A new folder, which is removed with this object.
struct Folder {
  Folder();
  ~Folder();
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;

  std::filesystem::path write(const std::string& name, const std::string& bytes) const;

  std::filesystem::path path;
};

/// A model file's bytes. `text` is a graph and any functions, which may be in the domain "local".
std::string model_bytes(const std::string& text, int opset = 18);
/// The same for a model that outputs its initializer "w", which `fields` of a GraphProto define in
/// protobuf's text format.
std::string weight_model_bytes(const std::string& fields);

ir::Model import_bytes(const std::string& bytes, const ModelOptions& options = {});
inline ir::Model import_text(const std::string& text, const ModelOptions& options = {}, int opset = 18) {
  return import_bytes(model_bytes(text, opset), options);
}

/// Evaluates a model, taking its run-time dimensions from the arguments.
ir::Evaluation run(const ir::Model& model, const std::vector<ir::Array>& arguments = {});
/// The first output of a run that must succeed.
Numbers first_output(const ir::Model& model, const std::vector<ir::Array>& arguments = {});

inline ir::Array floats(std::vector<int64_t> shape, const Numbers& values) {
  return ir::Array::from_doubles(Type::Float32, std::move(shape), values);
}
/// Holds 0, 1, 2, ...
ir::Array counting(const std::vector<int64_t>& shape);

/// The nodes of the main graph that are a `Primitive`.
template <typename Primitive>
std::vector<const ir::Node*> nodes_of(const ir::Model& model) {
  std::vector<const ir::Node*> nodes;
  for (const auto& node : model.graph.nodes) {
    if (node->is<Primitive>()) nodes.push_back(node.get());
  }
  return nodes;
}

inline auto says(const std::string& text) { return MessageMatches(ContainsSubstring(text)); }

}  // namespace onnx2cpp::test
