#include "codegen/cpp/gpu_printer.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "codegen/cpp/function_printer.h"
#include "codegen/cpp/syntax.h"

namespace onnx2cpp::kernel {
namespace {

using fmt::format;

/// Elements of an array of raw strings, each short enough for every compiler. Comments, which hold text from
/// the model, stay outside them.
std::string as_literals(std::string_view code) {
  constexpr size_t kLongestLiteral = 16000;
  std::string text;
  while (!code.empty()) {
    const size_t size =
        code.size() > kLongestLiteral ? code.find('\n', kLongestLiteral / 2) + 1 : code.size();
    text += format("R\"cl({})cl\",\n", code.substr(0, size));
    code.remove_prefix(size);
  }
  return text;
}

std::string site_table(const cpp::File& file) {
  std::map<std::string, const Function*> kernels;
  for (const Function& function : file.module.functions) kernels[function.name] = &function;
  std::string text =
      "// The kernel of each launch, the size of group that it needs, and its number of arguments.\n"
      "const onnx2cpp_site kSites[] = {\n";
  for (const std::string& site : file.module.launches.sites) {
    const Function& kernel = *kernels.at(site);
    const std::string& name = file.functions.at(site);
    text += format("    {{{}, {}, {}}},\n",
                   file.target.has("cuda") ? format("ONNX2CPP_SITE({})", name) : format("\"{}\"", name),
                   kernel.group_size, kernel.parameters.size());
  }
  return text + "    {nullptr, 0, 0}};\n\n";
}

}  // namespace

std::string print_gpu_code(const Module& module, const Target& target, std::string& entry) {
  const bool is_cuda = target.has("cuda");
  cpp::File file{module, target, cpp::Names(module.name)};
  for (const Function& function : module.functions)
    entry = file.functions[function.name] = file.names.declare(function.name);
  std::string kernels;
  std::string host;
  for (const Function& function : module.functions) {
    const bool is_kernel = function.role == Function::Role::Kernel;
    std::string& text = is_kernel ? kernels : host;
    for (const std::string& line : function.comment) text += cpp::comment_lines(line);
    const std::string code = cpp::print_function(function, file);
    text += (is_kernel && !is_cuda ? as_literals(code) : code) + "\n";
  }
  if (!is_cuda)
    kernels =
        format("const char* const kSource[] = {{\nONNX2CPP_OPENCL_PRELUDE,\n\n{}nullptr}};\n\n", kernels);
  return format("{}{}const onnx2cpp_code kCode = {{kSites, {}{}}};\n\n{}", kernels, site_table(file),
                module.launches.sites.size(), is_cuda ? "" : ", kSource", host);
}

}  // namespace onnx2cpp::kernel
