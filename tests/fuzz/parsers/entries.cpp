// libFuzzer's entry points. ONNX2CPP_FUZZ names the subject, as docs/fuzzing.md lists them. Anything may be
// refused, but only with one of the errors that users are meant to get.
#include <fmt/format.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <ranges>

#include "compiler/import/outline.h"
#include "driver/files.h"
#include "onnx2cpp/generate.h"
#include "onnx2cpp/tensor_file.h"
#include "tests/fuzz/parsers/mutate_model.h"
#include "tools/onnx2cpp/arguments.h"

namespace onnx2cpp::fuzz {
namespace {

std::string_view subject() {
  const char* name = std::getenv("ONNX2CPP_FUZZ");
  return name == nullptr ? "model" : name;
}

bool takes_models() { return subject() == "importer" || subject() == "model"; }

std::filesystem::path saved(const std::string& bytes, const char* name) {
  static const driver::Staging kFolder(".");
  driver::write_file(kFolder.path() / name, bytes);
  return kFolder.path() / name;
}

/// The size chooses the options, and named dimensions are left to run time.
void compile_model(const std::string& bytes) {
  constexpr std::array kTargets = {"generic",     "x86-64-v3",  "icelake-server", "cortex-a710",
                                   "neoverse-v1", "cortex-a53", "cortex-m4",      "cortex-m55"};
  const std::filesystem::path file = saved(bytes, "net.onnx");
  Options options{.target = kTargets[bytes.size() % kTargets.size()]};
  if (bytes.size() % 5 < 2) options.optimize = Optimize::Ram;
  if (bytes.size() % 3 == 0) options.threads = 2;
  for (const importer::InputDef& input : declared_inputs(file)) {
    if (!input.shape) continue;
    for (const importer::DeclaredExtent& extent : *input.shape) {
      if (!extent.name.empty()) options.model.dims[extent.name] = {1, 9};
    }
  }
  if (subject() == "importer") return check_model(file, options);
  inspect(file, options);
}

/// `line` is an option's initial, and its value.
void add_option(const std::string& line, Options& options) {
  ModelOptions& model = options.model;
  const std::string text = line.substr(1);
  if (line[0] == 'n') options.name = text;
  if (line[0] == 't') options.target = text;
  if (line[0] == 'o') model.outputs.push_back(text);
  if (text.find('=') == std::string::npos) return;
  const auto [name, value] = cli::split_assignment(text);
  if (line[0] == 'd') model.dims[name] = cli::parse_extent(value);
  if (line[0] == 's') model.shapes[name] = cli::parse_shape(value);
  if (line[0] == 'b') model.bounds[name] = cli::parse_bound(value);
  if (line[0] == 'c') model.constants[name] = value;
  if (line[0] == 'S') model.states[name] = value;
  if (line[0] == 'C') model.custom_ops[name] = value;
  if (line[0] == 'O') model.custom_outputs[name] = cli::parse_custom_output(value);
}

void compile_with_options(const std::string& lines) {
  Options options;
  for (const auto line : std::views::split(lines, '\n')) {
    if (!line.empty()) add_option({line.begin(), line.end()}, options);
  }
  inspect("options.onnx", options);
}

/// Keeps one input for each message, whatever its numbers. Going on is quicker than starting again.
void record_bug(const std::string& bytes, const std::string& message) {
  std::string kind = message.substr(message.rfind(": ") + 1);
  std::erase_if(kind, [](char letter) { return letter < 'a' || letter > 'z'; });
  const std::string file = fmt::format("bug-{:016x}", std::hash<std::string>()(kind));
  if (!std::filesystem::exists(file)) driver::write_file(file, bytes);
  fmt::println(stderr, "{}: {}", file, message);
}

void try_bytes(const std::string& bytes) {
  try {
    if (takes_models()) compile_model(bytes);
    if (subject() == "tensor") read_tensor(saved(bytes, bytes.starts_with('\x93') ? "x.npy" : "x.pb"));
    if (subject() == "options") compile_with_options(bytes);
  } catch (const ModelError&) {
    return;
  } catch (const UsageError&) {
    return;
  } catch (const std::exception& error) {
    record_bug(bytes, error.what());
  }
}

}  // namespace
}  // namespace onnx2cpp::fuzz

// NOLINTBEGIN(readability-identifier-naming): these are libFuzzer's names.
extern "C" size_t LLVMFuzzerMutate(char* data, size_t size, size_t most);

extern "C" size_t LLVMFuzzerCustomMutator(char* data, size_t size, size_t most, unsigned seed) {
  const bool by_fields = onnx2cpp::fuzz::takes_models() && seed % 8 != 0;
  const std::string changed = by_fields ? onnx2cpp::fuzz::mutate_model({data, size}, seed) : "";
  if (changed.empty() || changed.size() > most) return LLVMFuzzerMutate(data, size, most);
  return changed.copy(data, most);
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  onnx2cpp::fuzz::try_bytes({data, size});
  return 0;
}
// NOLINTEND(readability-identifier-naming)
