// Walking graphs: order, dead nodes, functions, subgraphs, and what errors say.
#include <algorithm>

#include "tests/unit/import/support.h"

namespace onnx2cpp::test {
namespace {

TEST_CASE("nodes may come in any order, and those that no output needs are ignored") {
  const ir::Model model =
      import_text("g (float[2] x) => (float[7] y) { y = Neg(t)  dead = Mystery(z)  t = Abs(x) }");
  CHECK(first_output(model, {floats({2}, {-1, 2})}) == Numbers{-1, -2});
  CHECK(model.signature.outputs[0].shape == Shape{2});
}

TEST_CASE("a graph that is not well formed is refused") {
  const auto refused = [](const std::string& body, const std::string& reason) {
    CHECK_THROWS_MATCHES(import_text("g (float[2] x) => (y) {" + body + "}"), ModelError, says(reason));
  };
  refused("t = Add(x, y)  y = Neg(t)", "part of a cycle");
  refused("y = Add(x, z)", R"(node "y" (Add): nothing defines its input "z")");
  refused("t = Neg(x)", R"(nothing defines the output "y")");
  refused("y = Neg(x)  y = Abs(x)", "already defined");
  refused("y = Add(x)", "lacks its input number 2");
  refused("y = Cast(x)", "lacks the attribute to");
  refused("y, z = Neg(x)", R"(no result for its output "z")");
}

TEST_CASE("an error keeps its type, and names the file, the node and the operator") {
  CHECK_THROWS_MATCHES(import_text("g (float[2] a, float[3] b) => (y) { [join] y = Add(a, b) }"), ShapeError,
                       says(R"(model.onnx: node "join" (Add): shapes 2 and 3)"));
}

TEST_CASE("control characters in names do not reach the terminal") {
  CHECK_THROWS_MATCHES(import_text("g (float[2] x) => (y) { [\"a\x1b[2J\"] y = Add(x) }"), ModelError,
                       says(R"("a\x1b[2J")"));
}

TEST_CASE("all unsupported operators are reported at once") {
  const std::string text = R"(g (float[2] x, bool c) => (y) {
      a = First(x)  b = First(a)  d = local.Wrap(b)
      y = If(c) <then_branch = t () => (r) { r = com.microsoft.Second(d) }, else_branch = e () => (r) { r = Neg(d) }> }
    <domain: "local", opset_import: ["": 18]> Wrap (p) => (q) { q = Third(p) })";
  CHECK_THROWS_MATCHES(
      import_text(text), ModelError,
      MessageMatches(ContainsSubstring("3 operators are not supported") &&
                     ContainsSubstring(R"(First, in node "a" and 1 more)") &&
                     ContainsSubstring("com.microsoft.Second") && ContainsSubstring("Third")));
}

TEST_CASE("an unsupported operator in a dead branch does no harm") {
  const std::string text = R"(g (float[1] x, bool c) => (y) {
      y = If(c) <then_branch = t () => (r) { r = Mystery(x) }, else_branch = e () => (r) { r = Neg(x) }> })";
  CHECK(first_output(import_text(text, {.constants = {{"c", "false"}}}), {floats({1}, {2})}) == Numbers{-2});
  CHECK_THROWS_MATCHES(import_text(text), ModelError, says("Mystery"));
}

TEST_CASE("a branch that is invalid for the shapes fails only when it is taken") {
  const ir::Model model = import_text(R"(g (float[2] x, bool c) => (y) <float[3] w = {1, 2, 3}> {
      y = If(c) <then_branch = t () => (r) { r = Add(x, w) }, else_branch = e () => (r) { r = ReduceSum(w) }> })");
  REQUIRE(model.warnings.size() == 1);
  CHECK_THAT(model.warnings[0], ContainsSubstring(R"(node "r" (Add))"));
  CHECK(first_output(model, {counting({2}), ir::Array(Scalar{Type::Bool, 0})}) == Numbers{6});
  CHECK(run(model, {counting({2}), ir::Array(Scalar{Type::Bool, 1})}).status == Status::BadShape);
}

TEST_CASE("functions take attributes and defaults, and their nodes are named after each call") {
  const ir::Model model =
      import_text(R"(g (float[1] x) => (y) { t = local.Leak <slope = 0.25> (x)  y = local.Leak(t) }
    <domain: "local", opset_import: ["": 18]>
    Leak <slope: float = 0.5> (x) => (t) { t = LeakyRelu <alpha: float = @slope> (x) })");
  CHECK(first_output(model, {floats({1}, {-8})}) == Numbers{-1});
  CHECK(model.graph.results[0]->origin->name == "y/t");
  CHECK(std::ranges::all_of(model.graph.nodes, [](const auto& node) { return node->origin != nullptr; }));
}

TEST_CASE("a function that calls itself is refused") {
  CHECK_THROWS_MATCHES(import_text(R"(g (float[1] x) => (y) { y = local.F(x) }
    <domain: "local", opset_import: ["": 18]> F (x) => (y) { y = local.F(x) })"),
                       ModelError, says("calls itself"));
}

TEST_CASE("the nodes of ONNX's own function bodies come from the node that called them") {
  const ir::Model model =
      import_text("g (float[2, 3] x, int64[2] t) => (y) { [loss] y = NegativeLogLikelihoodLoss(x, t) }");
  CHECK(first_output(model, {counting({2, 3}), ir::Array::from_doubles(Type::Int64, {2}, Numbers{1, 2})}) ==
        Numbers{-3});
  CHECK(model.graph.results[0]->origin->name == "loss");
}

TEST_CASE("NeedsConstant names the inputs whose values matter, and no others") {
  const std::string text = R"(g (float[2, 3] x, int64[2] a, int64[2] b, int64[2] unused) => (y) {
      s = Shape(x)  t = Add(s, a)  u = Mul(t, b)  y = Reshape(x, u) })";
  const auto needed = [&](const ModelOptions& options) {
    try {
      import_text(text, options);
    } catch (const NeedsConstant& error) {
      CHECK_THAT(error.what(), ContainsSubstring("--const b=VALUE"));
      return error.inputs;
    }
    return std::vector<std::string>();
  };
  CHECK(needed({}) == std::vector<std::string>{"a", "b"});
  CHECK(needed({.constants = {{"a", "1,-1"}}}) == std::vector<std::string>{"b"});
  CHECK(import_text(text, {.constants = {{"a", "1,-1"}, {"b", "1"}}}).signature.outputs[0].shape ==
        Shape{3, 2});
}

TEST_CASE("the list of operators is sorted, and has their opsets") {
  const std::vector<SupportedOperator> operators = supported_operators();
  CHECK(std::ranges::is_sorted(operators, {},
                               [](const auto& each) { return std::pair(each.domain, each.name); }));
  const auto resize = std::ranges::find(operators, "Resize", &SupportedOperator::name);
  REQUIRE(resize != operators.end());
  CHECK(resize->first_opset == 10);
  CHECK(resize->last_opset >= 27);
}

}  // namespace
}  // namespace onnx2cpp::test
