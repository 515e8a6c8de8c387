#include "tools/onnx2cpp/depfile.h"

#include <fmt/format.h>

#include <fstream>

#include "onnx2cpp/error.h"

namespace onnx2cpp::cli {
namespace {

std::string escaped(const std::filesystem::path& file) {
  std::string text;
  for (const char next : file.string()) {
    // A model chooses the names of its data files, and Make would read these as more than a name.
    if (static_cast<unsigned char>(next) < ' ' || next == ';' || next == '|' || next == '\\')
      throw UsageError(
          fmt::format("--depfile cannot name {:?}, since Make would misread it. Rename it", file.string()));
    if (next == ' ' || next == '#' || next == ':') text += '\\';
    if (next == '$') text += '$';
    text += next;
  }
  return text;
}

}  // namespace

void write_depfile(const std::filesystem::path& file, const std::filesystem::path& target,
                   const std::vector<std::filesystem::path>& sources) {
  // There is no empty rule for each source, which would spare Make a missing one: CMake 3.22 cannot read
  // those.
  std::string rule = escaped(target.lexically_normal()) + ":";
  // CMake would take a relative path to start at another folder.
  for (const std::filesystem::path& source : sources)
    rule += " \\\n  " + escaped(std::filesystem::absolute(source));
  std::error_code reported_below;
  std::filesystem::create_directories(file.parent_path(), reported_below);
  std::ofstream stream(file, std::ios::binary);
  stream << rule << "\n" << std::flush;
  if (!stream) throw UsageError(fmt::format("cannot write {}. Choose another --depfile", file.string()));
}

}  // namespace onnx2cpp::cli
