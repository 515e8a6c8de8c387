#include "tests/unit/import/support.h"

#include <google/protobuf/text_format.h>
#include <onnx/defs/parser.h>

#include <fstream>
#include <numeric>
#include <random>

namespace onnx2cpp::test {
namespace {

namespace fs = std::filesystem;

onnx::ModelProto parse(const std::string& text, int opset) {
  const std::string whole = fmt::format(
      R"(<ir_version: 10, opset_import: ["": {}, "local": 1, "com.microsoft": 1]> {})", opset, text);
  onnx::ModelProto model;
  const auto status = onnx::OnnxParser::Parse(model, whole.c_str());
  if (!status.IsOK()) FAIL(status.ErrorMessage());
  return model;
}

}  // namespace

Folder::Folder()
    : path(fs::temp_directory_path() / fmt::format("onnx2cpp-import-{}", std::random_device()())) {
  REQUIRE(fs::create_directory(path));
}

Folder::~Folder() { fs::remove_all(path); }

fs::path Folder::write(const std::string& name, const std::string& bytes) const {
  fs::path file = path / name;
  fs::create_directories(file.parent_path());
  std::ofstream(file, std::ios::binary) << bytes;
  return file;
}

std::string model_bytes(const std::string& text, int opset) { return parse(text, opset).SerializeAsString(); }

std::string weight_model_bytes(const std::string& fields) {
  onnx::ModelProto model = parse("g () => (y) { y = Identity(w) }", 18);
  REQUIRE(google::protobuf::TextFormat::MergeFromString(fields, model.mutable_graph()));
  return model.SerializeAsString();
}

ir::Model import_bytes(const std::string& bytes, const ModelOptions& options) {
  const Folder folder;
  ir::Model model = import_model(folder.write("model.onnx", bytes), options);
  verify(model.graph);
  return model;
}

ir::Evaluation run(const ir::Model& model, const std::vector<ir::Array>& arguments) {
  std::map<std::string, Dim> symbols;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Shape& shape = model.signature.inputs.at(i).shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      for (const ir::RunTimeDim& dim : model.signature.dims) {
        if (dim.value != shape[axis]) continue;
        symbols[dim.symbol()] = (arguments[i].shape().at(axis) - dim.value.constant_term()) / dim.step();
      }
    }
  }
  return evaluate(model.graph, arguments, symbols);
}

Numbers first_output(const ir::Model& model, const std::vector<ir::Array>& arguments) {
  const ir::Evaluation evaluation = run(model, arguments);
  REQUIRE(evaluation.status == Status::Ok);
  return evaluation.results.at(0).to_doubles();
}

ir::Array counting(const std::vector<int64_t>& shape) {
  Numbers values(element_count(to_shape(shape)).value());
  std::iota(values.begin(), values.end(), 0);
  return floats(shape, values);
}

}  // namespace onnx2cpp::test
