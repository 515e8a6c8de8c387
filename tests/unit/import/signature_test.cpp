// How options and declarations decide a model's signature.
#include "compiler/import/outline.h"
#include "tests/unit/import/support.h"

namespace onnx2cpp::test {
namespace {

/// A model with the given inputs that outputs the one named x.
ir::Model with_inputs(const std::string& inputs, const ModelOptions& options = {}) {
  return import_text("g (" + inputs + ") => (y) { y = Identity(x) }", options);
}

TEST_CASE("an unbound batch dimension is 1 wherever its name occurs, with a note") {
  const ir::Model model = with_inputs("float[2, batch] state, float[batch, 3] x, float[?, 4] z");
  CHECK(model.signature.inputs[0].shape == Shape{2, 1});
  CHECK(model.signature.inputs[1].shape == Shape{1, 3});
  CHECK(model.signature.inputs[2].shape == Shape{1, 4});
  REQUIRE(model.notes.size() == 2);
  CHECK_THAT(model.notes[0], ContainsSubstring("--dim batch=N"));
  CHECK(with_inputs("float[batch, 3] x", {.dims = {{"batch", {1, 1}}}}).notes.empty());
}

TEST_CASE("any other unbound dimension is an error that prints the options to add") {
  const auto asks = [](const std::string& inputs, const std::string& options) {
    CHECK_THROWS_MATCHES(with_inputs(inputs), UsageError, says("Add " + options + ","));
  };
  asks("float[n] x", "--dim n=N");
  asks("float[SeqLength, 3] x", "--dim SeqLength=N");
  asks("float[b, h, w] x, float[1, h] z", "--dim h=N --dim w=N");
  asks("float[?, 3, ?] x", "--shape x=1x3xN");
  asks("float[1, -1] x", "--shape x=1xN");
  asks("float[] x", "--shape x=NxNx...");
  asks(R"(float[1, "past + 1"] x)", "--dim 'past + 1=N'");
}

TEST_CASE("options that do not fit the model are usage errors") {
  const auto refused = [](const ModelOptions& options, const std::string& reason) {
    CHECK_THROWS_MATCHES(with_inputs("float[n, 3] x, int8[2] k", options), UsageError, says(reason));
  };
  refused({.dims = {{"m", {}}}}, R"(--dim names "m", which no input has. The inputs' named dimensions: "n")");
  refused({.dims = {{"n", {5, 2}}}}, "min <= max");
  refused({.shapes = {{"z", {}}}}, R"(The model's inputs: "k", "x")");
  refused({.shapes = {{"x", {{1, 1}}}}}, "but it has 2");
  refused({.shapes = {{"x", {{1, 1}, {4, 4}}}}}, "fixes at 3");
  refused({.dims = {{"n", {2, 2}}}, .shapes = {{"x", {{1, 1}, {3, 3}}}}}, "disagree");
  refused({.constants = {{"z", "1"}}}, R"(--const names "z")");
  refused({.constants = {{"k", "1,300"}}}, R"("300" is not a value of type int8)");
  refused({.constants = {{"k", "1,2,3"}}}, "3 values do not fill the shape 2");
  refused({.constants = {{"k", Tensor{ElementType::UInt8, {2}, std::vector<std::byte>(2)}}}},
          "the value is uint8");
  refused({.outputs = {"z"}}, R"(--output names "z")");
}

TEST_CASE("a range with a step is an offset plus a multiple of a symbol") {
  const ir::Model model = with_inputs(R"(float[1, "int", "a.b", "a/b"] x)",
                                      {.dims = {{"int", {33, 100, 32}}, {"a.b", {1, 2}}, {"a/b", {1, 2}}}});
  const std::vector<ir::RunTimeDim>& dims = model.signature.dims;
  REQUIRE(dims.size() == 3);
  CHECK(dims[0].name == "int");
  CHECK(dims[0].value == Dim::symbol("dim_int_steps", 1, 3) * 32 + 1);
  CHECK(dims[0].value.max() == 97);
  CHECK(dims[1].symbol() == "dim_a_b");
  CHECK(dims[2].symbol() == "dim_a_b_2");
}

TEST_CASE("--shape settles a named dimension for every input") {
  const ir::Model model = with_inputs("float[1, n] x, float[n] z", {.shapes = {{"x", {{1, 1}, {2, 9}}}}});
  REQUIRE(model.signature.dims.size() == 1);
  CHECK(model.signature.dims[0].name == "n");
  CHECK(model.signature.inputs[1].shape == Shape{model.signature.dims[0].value});
}

TEST_CASE("each distinct derived extent is one of the signature's dims") {
  const ir::Model model = import_text("g (float[n] x) => (y, z) { y = Concat <axis = 0> (x, x)  z = Neg(y) }",
                                      {.dims = {{"n", {1, 8}}}});
  const std::vector<ir::RunTimeDim>& dims = model.signature.dims;
  REQUIRE(dims.size() == 2);
  CHECK(dims[1].name == "y_dim0");
  CHECK(dims[1].value == dims[0].value * 2);
  CHECK_FALSE(dims[1].from_caller);
}

TEST_CASE("an input with an initializer is a weight, which --const can replace") {
  const std::string text = "g (float[2] w, float[2] x) => (y) <float[2] w = {10, 20}> { y = Add(x, w) }";
  CHECK(first_output(import_text(text), {counting({2})}) == Numbers{10, 21});
  CHECK(first_output(import_text(text, {.constants = {{"w", "0.5,-1e1"}}}), {counting({2})}) ==
        Numbers{0.5, -9});
  const Folder folder;
  const auto declared = declared_inputs(folder.write("model.onnx", model_bytes(text)));
  REQUIRE(declared.size() == 1);
  CHECK(declared[0].name == "x");
}

TEST_CASE("--output cuts off what follows") {
  const ir::Model model =
      import_text("g (float[2] x) => (y) { t = Neg(x)  y = Mystery(t) }", {.outputs = {"t"}});
  CHECK(model.signature.outputs[0].name == "t");
  CHECK(first_output(model, {counting({2})}) == Numbers{0, -1});
}

TEST_CASE("an input of an unsupported type is refused by name") {
  CHECK_THROWS_MATCHES(with_inputs("complex64[2] x"), ModelError,
                       says(R"(input "x" has the type complex64)"));
  CHECK_THROWS_MATCHES(with_inputs("seq(seq(float[2])) x"), ModelError,
                       says("has the type sequence of sequence"));
}

}  // namespace
}  // namespace onnx2cpp::test
