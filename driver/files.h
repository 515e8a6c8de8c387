#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace onnx2cpp::driver {

/// Both throw UsageError, with the system's reason.
std::string read_file(const std::filesystem::path& file);
void write_file(const std::filesystem::path& file, std::string_view contents);

/// A hidden folder in which files wait until all of them are complete.
class Staging {
 public:
  explicit Staging(const std::filesystem::path& parent);
  ~Staging();
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace onnx2cpp::driver
