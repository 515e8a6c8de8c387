#include "compiler/base/check.h"

#include <fmt/format.h>

namespace onnx2cpp {

void bug(std::string_view what, std::source_location where) {
  const std::string_view path = where.file_name();
  throw InternalError(fmt::format("{} ({}:{})", what, path.substr(path.rfind('/') + 1), where.line()));
}

}  // namespace onnx2cpp
