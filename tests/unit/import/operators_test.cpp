// What ONNX's backend tests leave out: run-time dimensions, old opsets, run-time checks, and the
// forms that passes and kernels rely on.
#include <cmath>

#include "tests/unit/import/support.h"

namespace onnx2cpp::test {
namespace {

ir::Array ints(Type type, const Numbers& values) {
  return ir::Array::from_doubles(type, {length(values)}, values);
}

TEST_CASE("a bounded dimension gives what each fixed one gives") {
  constexpr int64_t kLeast = 3;
  constexpr int64_t kGreatest = 9;
  for (const std::string body : {
           "y = Reshape(x, flat)",
           "y = Slice(x, minus_two, highest, two)",
           "y = Slice(x, highest, lowest, two, minus_two)",
           "y = Gather <axis = 2> (x, minus_two)",
           "y = Pad <mode = \"reflect\"> (x, pads)",
           "y = Conv <auto_pad = \"SAME_LOWER\", strides = [2]> (x, w)",
           "y = ConvTranspose <strides = [2], pads = [1, 0], dilations = [3]> (x, w)",
           "y = AveragePool <kernel_shape = [3], strides = [2], pads = [1, 1], ceil_mode = 1> (x)",
           "t, y = MaxPool <kernel_shape = [2], strides = [2], ceil_mode = 1> (x)",
           "y = Resize(x, , doubled)",
           "y = Resize <mode = \"linear\"> (x, , halved)",
           "t, y = Split <axis = 2, num_outputs = 2> (x)",
           "y = ArgMax <axis = 2> (x)",
           "s = Shape(x)  t = Mul(s, two)  u = Sub(t, one)  y = Resize <mode = \"cubic\"> (x, , , u)",
           R"(s = Shape(x)  f = Cast <to = 1> (s)  h = Mul(f, halved)  r = Floor(h)
              u = Cast <to = 7> (r)  y = Resize(x, , , u))",
           R"(s = Shape(x)  f = Cast <to = 1> (s)  h = Div(f, doubled)  r = Ceil(h)
              u = Cast <to = 7> (r)  y = ConstantOfShape(u))",
           "s = Shape <start = 2> (x)  m = Mod(s, two)  u = Concat <axis = 0> (m, one, s)  y = Expand(x, u)",
           "s = Size(x)  y = Range(one, s, two)",
           R"(t = Transpose <perm = [2, 0, 1]> (x)
              y = RNN <hidden_size = 2, direction = "reverse"> (t, square, square))",
           R"(y = Scan <num_scan_inputs = 1, scan_input_axes = [2],
                        body = b (v) => (r) { r = Neg(v) }> (x))",
       }) {
    INFO(body);
    const std::string text = R"(g (float[1, 2, n] x) => (y) <
        int64[1] one = {1}, int64[1] two = {2}, int64[1] minus_two = {-2}, int64[2] flat = {0, -1},
        int64[1] highest = {9223372036854775807}, int64[1] lowest = {-9223372036854775807},
        int64[6] pads = {0, 0, 2, 0, 0, -1}, float[3] doubled = {1, 1, 2}, float[3] halved = {1, 1, 0.5},
        float[2, 2, 2] w = {1, 2, 3, 4, 5, 6, 7, 8}, float[1, 2, 2] square = {0.1, -0.2, 0.3, -0.1}> {)" +
                             body + "}";
    const ir::Model bounded = import_text(text, {.dims = {{"n", {kLeast, kGreatest}}}});
    for (int64_t n = kLeast; n <= kGreatest; ++n) {
      INFO("n = " << n);
      const std::vector<ir::Array> arguments = {counting({1, 2, n})};
      const ir::Evaluation fixed = run(import_text(text, {.dims = {{"n", {n, n}}}}), arguments);
      REQUIRE(fixed.status == Status::Ok);
      CHECK(run(bounded, arguments).results == fixed.results);
    }
  }
}

TEST_CASE("old opsets keep their meanings") {
  const auto output = [](int opset, const std::string& body) {
    return first_output(
        import_text("g (float[1, 2, 2] x) => (y) <float[2] v = {10, 20}> {" + body + "}", {}, opset),
        {counting({1, 2, 2})});
  };
  CHECK(output(6, "y = Add <broadcast = 1, axis = 1> (x, v)") == Numbers{10, 11, 22, 23});
  CHECK(output(6, "t = Neg(x)  y = PRelu(t, v)") == Numbers{0, -10, -40, -60});
  CHECK(output(6, "y = Clip <min = 1.0, max = 2.0> (x)") == Numbers{1, 1, 2, 2});
  CHECK(output(11, "y = Hardmax(x)") == Numbers{0, 0, 0, 1});
  CHECK(output(13, "y = Hardmax(x)") == Numbers{0, 1, 0, 1});
  CHECK(output(1, "y = Slice <starts = [1], ends = [9], axes = [2]> (x)") == Numbers{1, 3});
  CHECK(output(1, "y = Pad <paddings = [0, 0, 1, 0, 0, 0], value = 7.0> (x)") == Numbers{7, 0, 1, 7, 2, 3});
  CHECK(output(1, "t = Cast <to = \"BOOL\"> (x)  y = Reshape <shape = [4]> (t)") == Numbers{0, 1, 1, 1});
  CHECK(output(7, "y = Upsample <scales = [1.0, 1.0, 1.5]> (x)") == Numbers{0, 0, 1, 2, 2, 3});
}

TEST_CASE("a convolution is one Contract in the form that kernels expect") {
  const auto form = [](const std::string& node, const std::string& weights) {
    const ir::Model model =
        import_text("g (float[1, 4, 5] x, float[" + weights + "] w) => (y) { y = " + node + "(x, w) }");
    const auto contracts = nodes_of<ir::Contract>(model);
    REQUIRE(contracts.size() == 1);
    CHECK(contracts[0]->operands[0] == model.graph.parameters[0]);
    return to_string(contracts[0]->shape) + " over " + to_string(contracts[0]->as<ir::Contract>()->window);
  };
  CHECK(form("Conv <pads = [1, 1]>", "6, 4, 3") == "1x6x5 over 4x3");
  CHECK(form("Conv <group = 4>", "4, 1, 3") == "1x4x3 over 3");
  CHECK(form("Conv <group = 2>", "6, 2, 3") == "1x2x3x3 over 2x3");
  CHECK(form("ConvTranspose <strides = [2]>", "4, 7, 3") == "1x7x6x2 over 4x2");
}

TEST_CASE("repeating and evenly spaced reads need no gather") {
  for (const std::string body : {"y = Resize(x, , scales)", "y = Gather <axis = 1> (x, spaced)"}) {
    const ir::Model model = import_text(
        "g (float[2, 5] x) => (y) <float[2] scales = {2, 3}, int64[3] spaced = {-1, 2, 0}> {" + body + "}");
    CHECK(nodes_of<ir::Gather>(model).empty());
  }
}

TEST_CASE("indices from data are checked, unless their type rules out a fault") {
  const ir::Model model = import_text("g (float[3] x, int32[2] i) => (y) { y = Gather(x, i) }");
  CHECK(first_output(model, {counting({3}), ints(Type::Int32, {-3, 2})}) == Numbers{0, 2});
  CHECK(run(model, {counting({3}), ints(Type::Int32, {0, 3})}).status == Status::BadIndex);
  CHECK(run(model, {counting({3}), ints(Type::Int32, {-4, 0})}).status == Status::BadIndex);

  const auto checks = [](int rows) {
    const std::string text = "g (float[n] x, uint8[2] b) => (y) { i = Cast <to = 7> (b)  y = Gather(x, i) }";
    return nodes_of<ir::Check>(import_text(text, {.dims = {{"n", {rows, rows}}}})).size();
  };
  CHECK(checks(256) == 0);
  CHECK(checks(255) == 1);
  CHECK_THROWS_MATCHES(import_text("g (float[3] x) => (y) <int64 i = {3}> { y = Gather(x, i) }"), ShapeError,
                       says("the index 3 is outside the range from -3 to 2"));
}

TEST_CASE("ArgMax takes the first NaN, and never leaves the axis") {
  const ir::Model model = import_text("g (float[4] x) => (y) { y = ArgMax(x) }");
  CHECK(first_output(model, {floats({4}, {1, NAN, 5, NAN})}) == Numbers{1});
  CHECK(first_output(model, {floats({4}, Numbers(4, -INFINITY))}) == Numbers{0});
}

TEST_CASE("FusedConv adds its residual before its activation") {
  const ir::Model model =
      import_text(R"(g (float[1, 1, 3] x) => (y) <float[1, 1, 1] w = {2}, float[1] b = {-2}> {
      y = com.microsoft.FusedConv <activation = "Clip", activation_params = [0.0, 3.0]> (x, w, b, x) })");
  CHECK(first_output(model, {counting({1, 1, 3})}) == Numbers{0, 1, 3});
}

TEST_CASE("GRU of opset 1 runs forwards by default") {
  const std::string text = R"(g (float[2, 1, 1] x) => (y) <float[1, 3, 1] w = {1, 2, 3}> {
      y = GRU <hidden_size = 1> (x, w, w) })";
  CHECK(first_output(import_text(text, {}, 1), {counting({2, 1, 1})}) ==
        first_output(import_text(text), {counting({2, 1, 1})}));
}

TEST_CASE("a run-time extent is scaled by a fraction as float32 does it") {
  for (const float scale : {0.3F, 0.6F, 1.1F, 1 / 3.0F}) {
    const std::string text =
        fmt::format("g (float[n] x) => (y) <float[1] s = {{{}}}> {{ y = Resize(x, , s) }}", scale);
    const ir::Model model = import_text(text, {.dims = {{"n", {4, 60}}}});
    for (int n = 4; n <= 60; ++n)
      CHECK(first_output(model, {counting({n})}).size() ==
            static_cast<size_t>(static_cast<float>(n) * scale));
  }
}

TEST_CASE("what an operator's limits exclude is refused") {
  CHECK_THROWS_MATCHES(import_text(R"(g (float x, int64 n) => (y) <bool go = {1}, int64[1] axes = {0}> {
      y = Loop(n, go, x) <body = b (i, c, v) => (more, next) { next = Unsqueeze(v, axes)  more = Identity(c) }> })"),
                       ModelError, says("its rank must not change"));
  CHECK_THROWS_MATCHES(import_text("g (float[n] x) => (y) <float[1] s = {1.3}> { y = Resize(x, , s) }",
                                   {.dims = {{"n", {1, 90}}}}),  // In float32, 90 * 1.3 is under 117.
                       ModelError, says("fix the dimension with --dim"));
}

}  // namespace
}  // namespace onnx2cpp::test
