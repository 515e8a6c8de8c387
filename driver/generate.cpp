#include "onnx2cpp/generate.h"

#include <algorithm>
#include <sstream>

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

using Files = decltype(GeneratedCode::files);

/// `bytes` is a string or a vector.
Files::mapped_type writer_of(auto bytes) {
  return [bytes = std::move(bytes)](std::ostream& stream) {
    stream.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
  };
}

Files stub_files(const Options& options, const EmitOptions& emit, const Target& target) {
  Files files;
  for (const auto& [name, text] : driver::runtime_stub_files()) files[name] = writer_of(text);
  if (!emit.self_test) files.erase("onnx2cpp_self_test.h");
  if (options.threads == 1) files.erase("onnx2cpp_threads.h");
  if (!kernel::uses_arm_header(target)) files.erase("onnx2cpp_arm.h");
  if (target.architecture != Architecture::Wasm) files.erase("onnx2cpp_wasm.h");
  return files;
}

Files code_files(kernel::Module module, const Target& target, const EmitOptions& emit) {
  const std::string name = module.name;
  const kernel::LlvmOptions llvm{emit.triple, emit.float_abi};
  Files files;
  switch (emit.kind) {
    case Emit::Llvm: files[name + ".ll"] = kernel::llvm_printer(module, target, llvm); break;
    case Emit::Object: files[name + ".o"] = writer_of(kernel::compile_object(module, target, llvm)); break;
    case Emit::Cpp:
      files[name + ".cpp"] = writer_of(kernel::print_cpp(module, target));
      if (module.weights.empty()) break;
      files[name + "_weights.cpp"] = [module = std::move(module)](std::ostream& stream) {
        kernel::print_cpp_weights(module, stream);
      };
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

  Files files = stub_files(options, emit, compiled.target);
  if (emit.self_test) {
    files[name + "_self_test.h"] =
        writer_of(driver::add_self_test(model, options, compiled, emit.self_test_inputs));
  }
  compiled.model = {};  // Frees its copy of the weights.

  driver::announce(options, emit.kind == Emit::Cpp ? "printing C++" : "compiling with LLVM");
  files[name + ".h"] = writer_of(driver::print_header(compiled.report));
  files.merge(code_files(std::move(compiled.module), compiled.target, emit));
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
