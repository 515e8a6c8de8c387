#include "onnx2cpp/generate.h"

#include <algorithm>

#include "codegen/cpp/cpp_printer.h"
#include "codegen/llvm/llvm_backend.h"
#include "compiler/import/external_data.h"
#include "driver/compile.h"
#include "driver/header.h"
#include "driver/manifest.h"
#include "driver/runtime_stub.h"
#include "driver/self_test.h"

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

GeneratedCode generate(const std::filesystem::path& model, const Options& options, const EmitOptions& emit) {
  check_emit_options(options, emit);
  driver::Compilation compiled = driver::compile(model, options);
  compiled.module.weights_section = emit.weights_section;
  const kernel::Module& module = compiled.module;
  const kernel::LlvmOptions llvm{emit.triple, emit.float_abi};
  const std::string& name = compiled.report.name;

  if (module.weights.size() > kMostEmbeddedBytes) {
    fail<UsageError>("{}: its {} MiB of weights are too many to put inside a program. Add --weights file",
                     model.string(), module.weights.size() >> 20);
  }
  std::map<std::string, std::string> files = driver::runtime_stub_files();
  if (emit.self_test) {
    files[name + "_self_test.h"] = driver::add_self_test(model, options, compiled, emit.self_test_inputs);
  } else {
    files.erase("onnx2cpp_self_test.h");
  }
  compiled.model = {};  // Frees its copy of the weights.

  driver::announce(options, emit.kind == Emit::Cpp ? "printing C++" : "compiling with LLVM");
  if (options.threads == 1) files.erase("onnx2cpp_threads.h");
  if (!kernel::uses_arm_header(compiled.target)) files.erase("onnx2cpp_arm.h");
  if (compiled.target.architecture != Architecture::Wasm) files.erase("onnx2cpp_wasm.h");
  files[name + ".h"] = driver::print_header(compiled.report);
  switch (emit.kind) {
    case Emit::Cpp:
      files[name + ".cpp"] = kernel::print_cpp(module, compiled.target);
      if (!module.weights.empty()) files[name + "_weights.cpp"] = kernel::print_cpp_weights(module);
      break;
    case Emit::Llvm: files[name + ".ll"] = kernel::print_llvm(module, compiled.target, llvm); break;
    case Emit::Object: files[name + ".o"] = kernel::compile_object(module, compiled.target, llvm); break;
  }

  if (options.weights == Weights::File) {
    files[compiled.report.weights_file].assign(reinterpret_cast<const char*>(compiled.weights_file.data()),
                                               compiled.weights_file.size());
  }

  std::vector<std::string> listed;
  for (const auto& [file, contents] : files) listed.push_back(file);
  files[driver::manifest_name(name)] = driver::print_manifest(compiled.report, listed);
  return {compiled.report, std::move(files)};
}

Report inspect(const std::filesystem::path& model, const Options& options) {
  return driver::compile(model, options).report;
}

}  // namespace onnx2cpp
