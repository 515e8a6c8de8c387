// A model owns its manifest and the files that it lists. Models in one folder share the runtime stub.
#include <fmt/format.h>

#include "compiler/base/check.h"
#include "driver/files.h"
#include "driver/manifest.h"
#include "driver/runtime_stub.h"
#include "onnx2cpp/generate.h"

namespace onnx2cpp {
namespace {

namespace fs = std::filesystem;

/// Only plain files are generated, so a link or a folder is always someone else's.
bool is_plain_file(const fs::path& file) { return fs::is_regular_file(fs::symlink_status(file)); }

std::set<std::string> owned_files(const fs::path& manifest) {
  std::optional<std::set<std::string>> files = driver::read_listed_files(manifest);
  if (!files) return {};
  std::erase_if(*files, [](const fs::path& name) { return name != name.filename(); });
  files->insert(manifest.filename().string());
  return *files;
}

bool another_model_lists(const fs::path& manifest, const std::string& name) {
  for (const fs::directory_entry& entry : fs::directory_iterator(manifest.parent_path())) {
    const fs::path& file = entry.path();
    if (file.extension() == ".json" && file != manifest && owned_files(file).contains(name)) return true;
  }
  return false;
}

void replace_files(const GeneratedCode& code, const fs::path& folder) {
  const std::string manifest = driver::manifest_name(code.report.name);
  const std::set<std::string> owned = owned_files(folder / manifest);

  const auto may_replace = [&](const std::string& name) {
    if (!is_plain_file(folder / name)) return false;
    if (owned.contains(name) || driver::read_file(folder / name) == code.contents(name)) return true;
    return driver::is_runtime_stub(name) && another_model_lists(folder / manifest, name);
  };
  for (const auto& [name, write] : code.files) {
    if (fs::exists(fs::symlink_status(folder / name)) && !may_replace(name)) {
      fail<UsageError>(
          "{} exists and was not generated for this model. Move it, or choose another -o or --name",
          (folder / name).string());
    }
  }

  const driver::Staging staging(folder);
  for (const auto& [name, write] : code.files) driver::write_file(staging.path() / name, write);

  // The manifest goes last, so that the next run can finish one that was cut short.
  for (const auto& [name, write] : code.files) {
    if (name != manifest) fs::rename(staging.path() / name, folder / name);
  }
  for (const std::string& name : owned) {
    const bool stale = !code.files.contains(name) && is_plain_file(folder / name);
    if (stale && !another_model_lists(folder / manifest, name)) fs::remove(folder / name);
  }
  fs::rename(staging.path() / manifest, folder / manifest);
}

}  // namespace

void write_folder(const GeneratedCode& code, const fs::path& folder) {
  try {
    fs::create_directories(folder);
    replace_files(code, folder);
  } catch (const fs::filesystem_error& error) {
    driver::fail_to_write(folder, error.code());
  }
}

}  // namespace onnx2cpp
