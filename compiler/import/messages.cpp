#include "compiler/import/messages.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/base/check.h"
#include "compiler/import/import.h"

namespace onnx2cpp::importer {

std::string quote(std::string_view text) { return fmt::format("{:?}", text); }

std::string printable(std::string_view text) {
  const std::string quoted = quote(text);
  return quoted.substr(1, quoted.size() - 2);
}

std::string shell_word(std::string_view text) {
  constexpr std::string_view kPlain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.:/=";
  if (text.find_first_not_of(kPlain) == std::string_view::npos) return std::string(text);
  // Only $'...' reads escapes back as the characters that they stand for.
  const std::string escaped = printable(text);
  std::string word = escaped == text ? "'" : "$'";
  for (const char letter : escaped) {
    if (letter != '\'') {
      word += letter;
    } else {
      word += escaped == text ? "'\\''" : "\\'";
    }
  }
  return word + "'";
}

void with_place(const std::string& place, const std::function<void()>& action) {
  const auto placed = [&](const Error& error) { return place + ": " + error.what(); };
  try {
    action();
  } catch (const NeedsConstant& error) {
    throw NeedsConstant(placed(error), error.inputs);
  } catch (const ShapeError& error) {
    throw ShapeError(placed(error));
  } catch (const ModelError& error) {
    throw ModelError(placed(error));
  } catch (const UsageError& error) {
    throw UsageError(placed(error));
  }
}

}  // namespace onnx2cpp::importer
