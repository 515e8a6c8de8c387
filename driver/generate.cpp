#include "onnx2cpp/generate.h"

#include <algorithm>
#include <sstream>

#include "codegen/cpp/cpp_printer.h"
#include "codegen/llvm/llvm_backend.h"
#include "compiler/import/external_data.h"
#include "driver/compile.h"
#include "driver/gpu_files.h"
#include "driver/header.h"
#include "driver/manifest.h"
#include "driver/runtime_stub.h"
#include "driver/self_test.h"
#include "driver/target_list.h"

namespace onnx2cpp {
namespace {

/// Linkers fail at 2 GiB of data, and compilers need several times its size in memory well before that.
constexpr size_t kMostEmbeddedBytes = size_t{1} << 30;

void check_weights_section(const std::string& section, Weights weights) {
  if (section.empty()) return;
  if (weights == Weights::File)
    fail<UsageError>(
        "--weights-section is for weights inside the program, and --weights file leaves none there");
  const auto is_allowed = [](char next) {
    return (next >= 'a' && next <= 'z') || (next >= 'A' && next <= 'Z') || (next >= '0' && next <= '9') ||
           std::string_view("._$,").find(next) != std::string_view::npos;
  };
  if (!std::ranges::all_of(section, is_allowed))
    fail<UsageError>("--weights-section {:?} may hold only letters, digits and . _ $ ,", section);
}

void check_emit_options(const Options& options, const EmitOptions& emit) {
  if (emit.kind == Emit::Cpp && !(emit.triple.empty() && emit.float_abi.empty())) {
    fail<UsageError>(
        "--triple and --float-abi need --emit llvm or --emit object. For C++, give them to your compiler");
  }
  check_weights_section(emit.weights_section, options.weights);
  driver::check_gpu_options(emit, driver::parse_targets(options.target).targets.front());
}

using Files = decltype(GeneratedCode::files);

/// `bytes` is a string or a vector.
Files::mapped_type writer_of(auto bytes) {
  return [bytes = std::move(bytes)](std::ostream& stream) {
    stream.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
  };
}

Files writers_of(const std::map<std::string, std::string>& texts) {
  Files files;
  for (const auto& [name, text] : texts) files[name] = writer_of(text);
  return files;
}

/// The code, NAME.h and the stub.
Files cpu_files(const driver::Compilation& compiled, const EmitOptions& emit) {
  const auto& [target, model, module, report, weights_file] = compiled;
  std::vector<std::string> parts{"runtime", "kernel"};
  if (emit.self_test) parts.emplace_back("self_test");
  if (report.threads > 1) parts.emplace_back("threads");
  if (kernel::uses_arm_header(target)) parts.emplace_back("arm");
  if (target.architecture == Architecture::Wasm) parts.emplace_back("wasm");
  Files files = writers_of(driver::runtime_stub_files(parts));
  const std::string& name = report.name;
  files[name + ".h"] = writer_of(driver::print_header(report, target));
  const kernel::LlvmOptions llvm{emit.triple, emit.float_abi};
  switch (emit.kind) {
    case Emit::Cpp: files[name + ".cpp"] = writer_of(kernel::print_cpp(module, target)); break;
    case Emit::Llvm: files[name + ".ll"] = kernel::llvm_printer(module, target, llvm); break;
    case Emit::Object: files[name + ".o"] = writer_of(kernel::compile_object(module, target, llvm)); break;
  }
  return files;
}

}  // namespace

void check_model(const std::filesystem::path& model, const Options& options, const EmitOptions& emit) {
  check_emit_options(options, emit);
  driver::check_import(model, options);
}

std::vector<std::filesystem::path> model_files(const std::filesystem::path& model) {
  std::vector<std::filesystem::path> files = {model};
  for (const std::string& location : importer::external_data_locations(model))
    files.push_back(model.parent_path() / location);
  return files;
}

std::string GeneratedCode::contents(const std::string& name) const {
  std::ostringstream stream;
  files.at(name)(stream);
  return std::move(stream).str();
}

GeneratedCode generate(const std::filesystem::path& model, const Options& options, const EmitOptions& emit) {
  check_emit_options(options, emit);
  driver::Compilation compiled =
      driver::compile(model, options, emit.self_test ? driver::Graph::Keep : driver::Graph::Free);
  compiled.module.weights_section = emit.weights_section;
  const std::string& name = compiled.report.name;
  if (compiled.module.weights.size() > kMostEmbeddedBytes) {
    fail<UsageError>("{}: its {} MiB of weights are too many to put inside a program. Add --weights file",
                     model.string(), compiled.module.weights.size() >> 20);
  }

  Files files;
  if (emit.self_test) {
    files[name + "_self_test.h"] =
        writer_of(driver::add_self_test(model, options, compiled, emit.self_test_inputs));
  }
  compiled.model = {};  // Frees its copy of the weights.

  driver::announce(options, emit.kind == Emit::Cpp ? "printing C++" : "compiling with LLVM");
  files.merge(compiled.target.is_gpu() ? writers_of(driver::gpu_files(compiled)) : cpu_files(compiled, emit));
  if (emit.kind == Emit::Cpp && !compiled.module.weights.empty()) {
    files[name + "_weights.cpp"] = [module = std::move(compiled.module)](std::ostream& stream) {
      kernel::print_cpp_weights(module, stream);
    };
  }
  if (options.weights == Weights::File)
    files[compiled.report.weights_file] = writer_of(std::move(compiled.weights_file));

  std::vector<std::string> listed;
  for (const auto& [file, write] : files) listed.push_back(file);
  files[driver::manifest_name(name)] = writer_of(driver::print_manifest(compiled.report, listed));
  return {compiled.report, std::move(files)};
}

Report inspect(const std::filesystem::path& model, const Options& options) {
  return driver::compile(model, options, driver::Graph::Free).report;
}

}  // namespace onnx2cpp
