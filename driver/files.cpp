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

Staging::Staging(const std::filesystem::path& parent) {
  for (int number = 0;; ++number) {
    path_ = parent / fmt::format(".onnx2cpp-{}", number);
    if (std::filesystem::create_directory(path_)) break;
  }
}

Staging::~Staging() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace onnx2cpp::driver
