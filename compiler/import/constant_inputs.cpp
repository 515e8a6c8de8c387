#include "compiler/import/constant_inputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <ranges>

#include "compiler/import/input_shapes.h"
#include "compiler/import/messages.h"
#include "compiler/import/strings.h"
#include "compiler/ir/ops.h"

namespace onnx2cpp::importer {
namespace {

template <typename Number>
std::optional<Number> parse(std::string_view word) {
  if constexpr (std::is_same_v<Number, bool>) {
    if (word == "1" || word == "true") return true;
    if (word == "0" || word == "false") return false;
  } else {
    Number number{};
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
    if (error == std::errc() && end == word.data() + word.size()) return number;
  }
  return std::nullopt;
}

ir::Array parse_list(std::string_view text, ElementType type) {
  const int64_t count = text.empty() ? 0 : std::ranges::count(text, ',') + 1;
  ir::Array values(compute_type(type), {count});
  with_type(values.type(), [&]<typename Number>(Number) {
    auto* next = values.data<Number>();
    for (const auto& part : std::views::split(text, ',')) {
      const std::string_view word(part.begin(), part.end());
      const std::optional<Number> number = parse<Number>(word);
      if (!number) fail<UsageError>("{} is not a value of type {}", quote(word), name_of(type));
      *next++ = *number;
    }
  });
  return values;
}

/// The declared shape. Its last open axis takes as many values as are left, and any others are 1.
Shape shape_for(const InputDef& input, int64_t count) {
  if (!input.shape) return count == 1 ? Shape() : Shape{count};
  Shape shape;
  int open = -1;
  for (const DeclaredExtent& extent : *input.shape) {
    if (!extent.value) open = length(shape);
    shape.emplace_back(extent.value.value_or(1));
  }
  const int64_t fixed = element_count(shape).value();
  if (open >= 0 && fixed > 0 && count % fixed == 0) shape[open] = count / fixed;
  return shape;
}

ir::Value strings_from_text(InputDef input, const std::string& text, ir::Builder& builder) {
  std::vector<std::string> texts;
  for (const auto& part : std::views::split(text, ',')) texts.emplace_back(part.begin(), part.end());
  if (text.empty()) texts.emplace_back();
  if (input.shape) input.shape->pop_back();
  const Shape shape = shape_for(input, length(texts));
  if (element_count(shape) != length(texts))
    fail<UsageError>("{} strings do not fill the shape {}", texts.size(), to_string(shape));
  return builder.constant(ir::to_array(string_tensor(static_extents(shape), texts)));
}

ir::Value from_text(const InputDef& input, const std::string& text, ir::Builder& builder) {
  if (input.type == ElementType::String) return strings_from_text(input, text, builder);
  const ir::Array values = parse_list(text, type_of(input));
  const Shape shape = shape_for(input, values.size());
  if (values.size() == 1) return full(builder, values.at(0), shape);
  if (element_count(shape) != values.size()) {
    fail<UsageError>("{} values do not fill the shape {}", values.size(), to_string(shape));
  }
  return builder.constant(values.reshaped(static_extents(shape)));
}

ir::Value from_tensor(const InputDef& input, const Tensor& tensor, ir::Builder& builder) {
  if (tensor.type != type_of(input)) {
    fail<UsageError>("the value is {}, but the input is {}", name_of(tensor.type), name_of(type_of(input)));
  }
  const auto fits = [](const DeclaredExtent& declared, int64_t extent) {
    return declared.value.value_or(extent) == extent;
  };
  if (input.shape && !std::ranges::equal(*input.shape, tensor.shape, fits)) {
    fail<UsageError>("the value's shape, {}, is not the input's", to_string(to_shape(tensor.shape)));
  }
  return builder.constant(computed_array(tensor));
}

}  // namespace

TypedValue constant_input(const InputDef& input, const std::variant<std::string, Tensor>& given,
                          ir::Builder& builder) {
  TypedValue result{.type = type_of(input)};
  with_place("--const " + quote(input.name), [&] {
    const auto* text = std::get_if<std::string>(&given);
    result.value = text != nullptr ? convert(from_text(input, *text, builder), result.type).value
                                   : from_tensor(input, std::get<Tensor>(given), builder);
  });
  return result;
}

}  // namespace onnx2cpp::importer
