#pragma once

#include <fmt/format.h>

#include <source_location>
#include <string>
#include <string_view>

#include "onnx2cpp/error.h"

namespace onnx2cpp {

/// Shapes or ranks do not fit together. It has its own type because a branch of a run-time If may
/// be invalid for the given shapes without the model being so.
struct ShapeError : ModelError {
  using ModelError::ModelError;
};

/// Throws `Exception` with a formatted message.
template <typename Exception = ModelError, typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, const Args&... args) {
  throw Exception(fmt::vformat(format.get(), fmt::make_format_args(args...)));
}

/// Reports a bug in the compiler.
[[noreturn]] void bug(std::string_view what, std::source_location where = std::source_location::current());

/// States an invariant of the compiler. No model or option may be able to break it.
inline void ensure(bool holds, std::string_view what,
                   std::source_location where = std::source_location::current()) {
  if (!holds) bug(what, where);
}

/// The number of elements as an int, which is what axes and operand positions are counted in.
template <typename Container>
int length(const Container& items) {
  return static_cast<int>(items.size());
}

}  // namespace onnx2cpp
