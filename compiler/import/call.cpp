#include "compiler/import/call.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "compiler/import/import.h"
#include "compiler/import/limits.h"
#include "compiler/import/messages.h"
#include "compiler/ir/ops.h"

namespace onnx2cpp::importer {
namespace {

[[noreturn]] void fail_as_unknown(const Call& call, int position) {
  const std::string problem =
      fmt::format("its input {} must be known at compile time", quote(call.node->inputs[position]));
  const std::set<std::string>& sources = call.arguments[position].sources;
  if (sources.empty()) {
    fail("{}, but it depends on a run-time dimension or a loop; fix the dimensions with --dim or --shape",
         problem);
  }
  std::vector<std::string> options;
  for (const std::string& input : sources) options.push_back("--const " + shell_word(input + "=VALUE"));
  throw NeedsConstant(
      fmt::format("{}, but it depends on the model's inputs; add {}", problem, fmt::join(options, " ")),
      {sources.begin(), sources.end()});
}

std::vector<int64_t> constant_list(const Call& call, int position) {
  const ir::Value list = call.input(position);
  if (is_known(*list.node)) kListLength.check(element_count(list.shape()).value());
  return call.constant(position).to_ints();
}

template <typename T>
const T& only(const std::vector<T>& values, std::string_view name, std::string_view kind) {
  if (values.size() != 1) fail("its attribute {} must be {}", name, kind);
  return values[0];
}

}  // namespace

bool Call::has_input(int position) const {
  return position < input_count() && arguments[position].typed.exists();
}

const TypedValue& Call::typed_input(int position) const {
  if (!has_input(position)) fail("it lacks its input number {}", position + 1);
  return arguments[position].typed;
}

ir::Value Call::optional_input(int position) const {
  return has_input(position) ? input(position) : ir::Value();
}

ir::Values Call::inputs() const {
  ir::Values values = {input(0)};
  for (int i = 1; i < input_count(); ++i) values.push_back(input(i));
  return values;
}

ir::Value Call::scalar(int position) const {
  const ir::Value x = input(position);
  builder->require_equal(element_count(x.shape()), 1, "the size of " + quote(node->inputs[position]));
  return reshape(x, {});
}

ir::Array Call::constant(int position) const {
  std::optional<ir::Array> values = known_array(input(position));
  if (!values) fail_as_unknown(*this, position);
  return *values;
}

Scalar Call::constant_scalar(int position) const {
  scalar(position);
  return constant(position).at(0);
}

std::vector<Dim> Call::dims(int position) const {
  if (auto values = known_dims(input(position))) return *values;
  return to_shape(constant_list(*this, position));
}

Dim Call::dim(int position) const {
  scalar(position);
  return dims(position)[0];
}

std::vector<int64_t> Call::ints_from(int position, std::string_view name) const {
  return has_input(position) ? constant_list(*this, position) : integers(name);
}

const Attribute& Call::attribute(std::string_view name) const {
  const auto found = attributes.find(name);
  if (found == attributes.end()) fail("it lacks the attribute {}", name);
  return found->second;
}

int64_t Call::integer(std::string_view name) const { return only(attribute(name).ints, name, "an integer"); }

double Call::real(std::string_view name) const {
  const Attribute& found = attribute(name);
  return found.ints.empty() ? only(found.reals, name, "a number") : static_cast<double>(integer(name));
}

const std::string& Call::text(std::string_view name) const {
  return only(attribute(name).texts, name, "a string");
}

int64_t Call::count(std::string_view name) const {
  const int64_t value = integer(name);
  if (value < 1) fail("its attribute {} is {}, but must be at least 1", name, value);
  return value;
}

std::string_view Call::choice(std::string_view name, std::initializer_list<std::string_view> choices) const {
  if (!has(name) || text(name).empty()) return *choices.begin();
  const auto* found = std::ranges::find(choices, text(name));
  if (found == choices.end()) {
    fail("its attribute {} is {}, but must be one of {}", name, quote(text(name)),
         fmt::format("{}", fmt::join(std::span(choices), ", ")));
  }
  return *found;
}

std::vector<int64_t> Call::integers(std::string_view name) const {
  if (!has(name)) return {};
  const Attribute& found = attribute(name);
  if (!found.reals.empty() || !found.texts.empty()) fail("its attribute {} must hold integers", name);
  return found.ints;
}

std::vector<double> Call::reals(std::string_view name) const {
  if (!has(name)) return {};
  const Attribute& found = attribute(name);
  return found.ints.empty() ? found.reals : std::vector<double>(found.ints.begin(), found.ints.end());
}

std::vector<std::string> Call::texts(std::string_view name) const {
  return has(name) ? attribute(name).texts : std::vector<std::string>();
}

TypedValue Call::tensor(std::string_view name) const {
  const StoredTensor& stored = attribute(name).tensor;
  if (!stored) fail("its attribute {} must be a tensor", name);
  Tensor decoded = stored();
  const ElementType type = decoded.type;
  return {builder->constant(computed_array(std::move(decoded))), type};
}

}  // namespace onnx2cpp::importer
