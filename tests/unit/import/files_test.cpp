// Reading files: damaged ones, and the ways to store a tensor.
#include "tests/unit/import/support.h"

namespace onnx2cpp::test {
namespace {

namespace fs = std::filesystem;

constexpr const char* kRelu = "g (float[2] x) => (y) { y = Relu(x) }";

/// A model whose output is two bytes of another file, from offset 1.
std::string external_model(const std::string& location) {
  return weight_model_bytes(
      fmt::format(R"(initializer {{ name: "w" data_type: 2 dims: 2 data_location: EXTERNAL
      external_data {{ key: "location" value: {:?} }} external_data {{ key: "offset" value: "1" }} }})",
                  location));
}

TEST_CASE("a file that is no model is named, with the reason") {
  const Folder folder;
  const auto refused = [](const fs::path& file, const std::string& reason) {
    CHECK_THROWS_MATCHES(import_model(file, {}), ModelError, says(file.string() + ": " + reason));
  };
  refused(folder.path / "absent.onnx", "there is no such file");
  refused(folder.path, "this is a folder");
  refused(folder.write("empty.onnx", ""), "the file is empty");
  refused(folder.write("page.onnx", "Not found"), "the file is truncated, damaged or not an ONNX model");
}

TEST_CASE("a model that is cut short before its opsets is refused") {
  const std::string bytes = model_bytes(kRelu);
  for (size_t size = 1; size < bytes.find("local") - 10; ++size) {
    CHECK_THROWS_MATCHES(import_bytes(bytes.substr(0, size)), ModelError, says("truncated"));
  }
}

TEST_CASE("a newer opset is refused") {
  CHECK_THROWS_MATCHES(import_text(kRelu, {}, 999), ModelError, says("uses opset 999"));
}

TEST_CASE("tensors are read from typed fields, raw bytes and sparse lists") {
  const auto values = [](const std::string& fields) {
    return first_output(import_bytes(weight_model_bytes(fields)));
  };
  CHECK(values(R"(initializer { name: "w" data_type: 3 dims: 2 int32_data: [-128, 7] })") ==
        Numbers{-128, 7});
  CHECK(values(R"(initializer { name: "w" data_type: 4 dims: 1 raw_data: "\001\002" })") == Numbers{0x201});
  CHECK(values(R"(initializer { name: "w" data_type: 9 dims: 2 raw_data: "\377\000" })") == Numbers{1, 0});
  const std::string sparse =
      R"(sparse_initializer { dims: [2, 2] values { name: "w" data_type: 1 dims: 2 float_data: [5, 6] })";
  CHECK(values(sparse + "indices { data_type: 7 dims: 2 int64_data: [1, 2] } }") == Numbers{0, 5, 6, 0});
  CHECK(values(sparse + "indices { data_type: 7 dims: [2, 2] int64_data: [0, 0, 1, 1] } }") ==
        Numbers{5, 0, 0, 6});
  CHECK_THROWS_MATCHES(values(sparse + "indices { data_type: 7 dims: 2 int64_data: [1, 4] } }"), ModelError,
                       says("out of range"));
}

TEST_CASE("a faulty initializer is an error only if it is used") {
  const std::string good = R"(initializer { name: "w" data_type: 1 float_data: 3 })";
  CHECK(first_output(import_bytes(weight_model_bytes(good + R"(initializer { name: "v" data_type: 8 })"))) ==
        Numbers{3});
  CHECK_THROWS_MATCHES(
      import_bytes(weight_model_bytes(R"(initializer { name: "w" data_type: 1 dims: 3 float_data: 1 })")),
      ModelError, says(R"(initializer "w": the tensor holds 4 bytes, but float32 3 needs 12)"));
  CHECK_THROWS_MATCHES(import_bytes(weight_model_bytes(R"(initializer { name: "w" data_type: 1 dims: -1 })")),
                       ModelError, says("negative extent"));
  CHECK_THROWS_MATCHES(
      import_bytes(weight_model_bytes(R"(initializer { name: "w" data_type: 14 float_data: 1 })")),
      ModelError, says("complex64 is not supported"));
}

TEST_CASE("external data is read from inside the model's folder only") {
  const Folder folder;
  const auto import_from = [&](const std::string& location) {
    return import_model(folder.write("model/model.onnx", external_model(location)), {});
  };
  folder.write("model/data/weights", "abc");
  folder.write("model/short", "ab");
  const fs::path outside = folder.write("other", "xyz");
  fs::create_symlink(outside, folder.path / "model/link");
  fs::create_directory_symlink("..", folder.path / "model/up");

  CHECK(first_output(import_from("data/weights")) == Numbers{'b', 'c'});
  CHECK_THROWS_MATCHES(import_from("absent"), ModelError, says(R"("absent" is missing)"));
  CHECK_THROWS_MATCHES(import_from("short"), ModelError, says("is truncated"));
  for (const std::string& location :
       {outside.string(), std::string("../other"), std::string("link"), std::string("up/other")}) {
    CHECK_THROWS_MATCHES(import_from(location), ModelError, says("outside the model's folder"));
  }
}

TEST_CASE("a model and its data may be links into one folder of blobs") {
  const Folder folder;
  folder.write("blobs/1", external_model("model.data"));
  folder.write("blobs/2", "abc");
  const fs::path snapshot = folder.path / "snapshots/main";
  fs::create_directories(snapshot);
  fs::create_symlink("../../blobs/1", snapshot / "model.onnx");
  fs::create_symlink("../../blobs/2", snapshot / "model.data");
  CHECK(first_output(import_model(snapshot / "model.onnx", {})) == Numbers{'b', 'c'});

  fs::remove(snapshot / "model.data");
  fs::create_symlink(folder.write("token", "xyz"), snapshot / "model.data");
  CHECK_THROWS_MATCHES(import_model(snapshot / "model.onnx", {}), ModelError,
                       says("outside the model's folder"));
}

}  // namespace
}  // namespace onnx2cpp::test
