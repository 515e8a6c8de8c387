#include "driver/files.h"

#include <cerrno>
#include <cstring>
#include <fstream>
#include <sstream>

#include "compiler/base/check.h"

namespace onnx2cpp::driver {

std::string read_file(const std::filesystem::path& file) {
  const std::ifstream stream(file, std::ios::binary);
  if (!stream) fail<UsageError>("cannot read {}: {}", file.string(), std::strerror(errno));
  std::ostringstream contents;
  contents << stream.rdbuf();
  return std::move(contents).str();
}

void write_file(const std::filesystem::path& file, std::string_view contents) {
  std::ofstream stream(file, std::ios::binary);
  stream << contents;
  stream.close();
  if (!stream) fail<UsageError>("cannot write {}: {}", file.string(), std::strerror(errno));
}

}  // namespace onnx2cpp::driver
