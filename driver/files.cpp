#include "driver/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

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

void write_file(const std::filesystem::path& file, const std::function<void(std::ostream&)>& write) {
  std::ofstream stream(file, std::ios::binary);
  write(stream);
  stream.close();
  if (!stream)
    throw std::filesystem::filesystem_error("cannot write", file, {errno, std::generic_category()});
}

void write_file(const std::filesystem::path& file, std::string_view contents) {
  write_file(file, [&](std::ostream& stream) { stream << contents; });
}

void fail_to_write(const std::filesystem::path& output, const std::error_code& error,
                   std::string_view option) {
  const bool is_full = error == std::errc::no_space_on_device || error.value() == EDQUOT;
  fail<UsageError>("cannot write to {}: {}. {} another place with {}", output.string(), error.message(),
                   is_full ? "The disk is full: free some space, or choose" : "Choose", option);
}

void replace_file(const std::filesystem::path& file, std::string_view contents, std::string_view option) {
  namespace fs = std::filesystem;
  try {
    // Renaming would destroy a link or a device, such as /dev/stdout.
    if (const fs::file_status status = fs::symlink_status(file);
        fs::exists(status) && !fs::is_regular_file(status)) {
      write_file(file, contents);
      return;
    }
    const Staging staging(fs::absolute(file).parent_path());
    write_file(staging.path() / "file", contents);
    fs::rename(staging.path() / "file", file);
  } catch (const fs::filesystem_error& error) {
    fail_to_write(file, error.code(), option);
  }
}

Staging::Staging(const std::filesystem::path& parent) {
  for (int number = 0;; ++number) {
    path_ = parent / fmt::format(".onnx2cpp-{}", number);
    if (claim()) break;
  }
  std::error_code ignored;
  for (const auto& leftover : std::filesystem::directory_iterator(path_, ignored))
    std::filesystem::remove(leftover, ignored);
}

Staging::~Staging() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
  close(lock_);
}

bool Staging::claim() {
  const bool is_new = mkdir(path_.c_str(), S_IRWXU) == 0;
  if (!is_new && errno != EEXIST)
    throw std::filesystem::filesystem_error("cannot make", path_, {errno, std::generic_category()});
  lock_ = open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  // Where the file system has no locks, only a new folder is sure to be free.
  const bool is_free = flock(lock_, LOCK_EX | LOCK_NB) == 0 || (is_new && errno != EWOULDBLOCK);
  // Its last user may have removed it meanwhile.
  struct stat status{};
  const bool exists = fstat(lock_, &status) == 0 && status.st_nlink > 0;
  if (is_free && (is_new || (exists && status.st_uid == geteuid()))) return true;
  close(lock_);
  return false;
}

}  // namespace onnx2cpp::driver
