#pragma once

#include <filesystem>
#include <functional>
#include <iosfwd>
#include <string>
#include <string_view>

namespace onnx2cpp::driver {

/// Throws UsageError, with the system's reason.
std::string read_file(const std::filesystem::path& file);
/// Throws filesystem_error, since only the caller knows the name that users know.
void write_file(const std::filesystem::path& file, const std::function<void(std::ostream&)>& write);
void write_file(const std::filesystem::path& file, std::string_view contents);
/// Throws the UsageError for a failure to write what `option` names.
[[noreturn]] void fail_to_write(const std::filesystem::path& output, const std::error_code& error,
                                std::string_view option = "-o");
/// Writes the file that `option` names, whole or not at all. Throws UsageError.
void replace_file(const std::filesystem::path& file, std::string_view contents, std::string_view option);

/// A hidden folder in which files wait until all of them are complete. It takes over one that a killed run
/// left behind.
class Staging {
 public:
  explicit Staging(const std::filesystem::path& parent);
  ~Staging();
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;

  const std::filesystem::path& path() const { return path_; }

 private:
  bool claim();

  std::filesystem::path path_;
  int lock_ = -1;
};

}  // namespace onnx2cpp::driver
