#include "compiler/import/strings.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "compiler/import/limits.h"
#include "compiler/import/messages.h"
#include "compiler/ir/ops.h"

namespace onnx2cpp::importer {

Tensor string_tensor(std::vector<int64_t> shape, const std::vector<std::string>& texts) {
  if (element_count(to_shape(shape)) != length(texts))
    fail("{} strings do not fill the shape {}", texts.size(), to_string(to_shape(shape)));
  size_t width = 1;
  for (const std::string& text : texts) {
    if (text.find('\0') != std::string::npos)
      fail("the string {} holds a NUL, which would end it; remove the NUL", quote(text));
    width = std::max(width, text.size());
  }
  shape.push_back(static_cast<int64_t>(width));
  kImpliedElements.check(element_count(to_shape(shape)).value());
  Tensor tensor{ElementType::String, std::move(shape), std::vector<std::byte>(texts.size() * width)};
  for (size_t i = 0; i < texts.size(); ++i)
    std::memcpy(&tensor.bytes[i * width], texts[i].data(), texts[i].size());
  return tensor;
}

std::vector<std::string> texts_of(const Tensor& strings) {
  if (strings.shape.empty()) fail<UsageError>("a tensor of strings needs a last extent for their bytes");
  const std::span<const int64_t> shape(strings.shape);
  std::vector<std::string> texts(element_count(to_shape(shape.first(shape.size() - 1))).value());
  const auto* row = reinterpret_cast<const char*>(strings.bytes.data());
  for (std::string& text : texts) {
    text.assign(row, std::find(row, row + shape.back(), '\0'));
    row += shape.back();
  }
  return texts;
}

TypedValue string_constant(ir::Builder& builder, const std::vector<std::string>& texts) {
  return {builder.constant(ir::to_array(string_tensor({length(texts)}, texts))), ElementType::String};
}

Shape onnx_shape(const TypedValue& x) {
  Shape shape = x.value.shape();
  if (x.type == ElementType::String) shape.pop_back();
  return shape;
}

ir::Value widen_strings(ir::Value strings, const Dim& bytes) {
  const Dim width = max(strings.dim(-1), bytes);
  return pad(strings, -1, 0, width - strings.dim(-1), scalar_like(strings, 0));
}

ir::Values equally_wide(ir::Values strings) {
  // The bounds rather than the extents, so that all get the very same expression.
  int64_t width = 0;
  for (const ir::Value& each : strings) width = std::max(width, each.dim(-1).max());
  for (ir::Value& each : strings) each = widen_strings(each, width);
  return strings;
}

ir::Value equal_strings(ir::Value a, ir::Value b) {
  const ir::Values both = equally_wide({a, b});
  return reduce(Op::And, equal(both[0], both[1]), {-1}, false);
}

ir::Value decimal_strings(ir::Value integers) {
  ir::Builder& builder = *integers.builder;
  const int most_digits =
      with_type(integers.type(), []<typename T>(T) { return std::numeric_limits<T>::digits10 + 1; });
  const ir::Array table(Type::UInt64, {most_digits});
  for (int i = 0; i < most_digits; ++i)
    table.data<uint64_t>()[i] = i == 0 ? 1 : table.data<uint64_t>()[i - 1] * 10;
  const ir::Value powers = builder.constant(table);

  const ir::Value x = unsqueeze(integers, -1);
  const ir::Value negative = x < 0;
  const ir::Value magnitude = select(negative, 0 - cast(x, Type::UInt64), cast(x, Type::UInt64));
  const ir::Value digits = maximum(reduce(Op::Add, cast(magnitude >= powers, Type::Int32), {-1}, true), 1);
  // The power of ten that each byte stands for. The sign comes out at `digits`, and the padding below 0.
  const ir::Value place =
      digits + cast(negative, Type::Int32) - 1 - cast(builder.index(most_digits + 1), Type::Int32);
  const ir::Value digit = cast(magnitude / take(powers, place, 0) % 10, Type::UInt8) + '0';
  return select(place < 0, 0, select(place < digits, digit, '-'));
}

}  // namespace onnx2cpp::importer
