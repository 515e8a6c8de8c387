// Puts text from a model into messages.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace onnx2cpp::importer {

/// In double quotes, with control characters escaped.
std::string quote(std::string_view text);
/// The same without the quotes.
std::string printable(std::string_view text);
/// As one word of a shell command.
std::string shell_word(std::string_view text);

/// Runs `action`. A user's error that it throws is thrown again, as the same type, after `place`.
void with_place(const std::string& place, const std::function<void()>& action);

}  // namespace onnx2cpp::importer
