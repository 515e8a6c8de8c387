#include "driver/names.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "compiler/base/check.h"
#include "onnx2cpp/tensor_file.h"

namespace onnx2cpp::driver {
namespace {

constexpr size_t kLongestName = 64;

// Each word has a space on both sides.
constexpr std::string_view kKeywords =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await co_return"
    " co_yield compl concept const const_cast consteval constexpr constinit continue contract_assert"
    " decltype default delete do double dynamic_cast else enum explicit export extern false float for"
    " friend goto if inline int long mutable namespace new noexcept not not_eq nullptr operator or or_eq"
    " private protected public register reinterpret_cast requires restrict return short signed sizeof"
    " static static_assert static_cast struct switch template this thread_local throw true try typedef"
    " typeid typename typeof typeof_unqual union unsigned using virtual void volatile while xor xor_eq ";
// Lower-case macros without parameters that compilers or widespread system headers define.
constexpr std::string_view kMacros =
    " cdecl complex environ errno far h_errno hyper i386 imaginary interface linux math_errhandling mips"
    " near noreturn pascal pixel powerpc small sparc stderr stdin stdout sun unix vector ";
// The headers of C, and those that it, C++ or the intrinsics include in widespread toolchains. With the
// output folder on the include path, NAME.h would hide them.
constexpr std::string_view kSystemHeaders =
    " alloca arm_bf16 arm_fp16 arm_neon assert complex cpuid ctype cuda cuda_runtime"
    " dirent dlfcn endian errno fcntl features fenv"
    " float immintrin intrin inttypes iso646 langinfo libintl limits locale malloc math mm_malloc newlib"
    " pthread sched semaphore setjmp signal stdalign stdarg stdatomic stdbool stddef stdint stdio stdlib"
    " string strings syscall syslimits tgmath threads time uchar ucontext unistd wchar wctype windows ";
// What the header's own functions call their parameters and variables.
constexpr std::string_view kLocals = " context dims inputs make_context outputs run slots status ";

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
bool is_alphanumeric(char c) { return is_digit(c) || is_upper(c) || is_lower(c); }

bool is_among(std::string_view words, std::string_view word) {
  return words.find(fmt::format(" {} ", word)) != std::string_view::npos;
}

std::string lower_case(std::string text) {
  for (char& c : text) c = is_upper(c) ? static_cast<char>(c - 'A' + 'a') : c;
  return text;
}

/// The runtime stub's files, types and macros all start this way.
bool is_stub_name(const std::string& name) { return (lower_case(name) + "_").starts_with("onnx2cpp_"); }

/// The runs of ASCII letters and digits in `text`, joined by single underscores.
std::string join_words(std::string_view text) {
  std::string joined;
  for (const char c : text) {
    if (joined.size() == kLongestName) break;
    if (is_alphanumeric(c)) {
      joined += c;
    } else if (!joined.empty() && joined.back() != '_') {
      joined += '_';
    }
  }
  if (joined.ends_with('_')) joined.pop_back();
  return joined;
}

std::string to_identifier(std::string_view text, std::string_view noun) {
  std::string words = join_words(text);
  if (words.empty()) return std::string(noun);
  if (is_digit(words[0]) || is_stub_name(words)) return fmt::format("{}_{}", noun, words);
  if (is_among(kKeywords, words)) return fmt::format("{}_{}", words, noun);
  return words;
}

/// Some file systems ignore case.
bool is_system_header(const std::string& name) { return is_among(kSystemHeaders, lower_case(name)); }

std::string to_model_name(std::string_view text) {
  const std::string name = to_identifier(text, "model");
  return is_system_header(name) ? name + "_model" : name;
}

bool is_free_identifier(const std::string& name) {
  const bool well_formed = !name.empty() && !is_digit(name[0]) &&
                           std::ranges::all_of(name, [](char c) { return is_alphanumeric(c) || c == '_'; });
  return well_formed && !is_among(kKeywords, name) && !is_stub_name(name);
}

}  // namespace

std::string model_name(const std::string& requested, const std::filesystem::path& file) {
  if (requested.empty()) return to_model_name(file.stem().string());
  if (!is_free_identifier(requested)) {
    fail<UsageError>("--name {:?} is not a C identifier, or is reserved. Try --name {}", requested,
                     to_model_name(requested));
  }
  if (is_system_header(requested)) {
    fail<UsageError>("--name {0}: {0}.h would hide the system's header of that name. Try --name {1}",
                     requested, to_model_name(requested));
  }
  return requested;
}

void check_function_name(const std::string& function, const std::string& model) {
  constexpr std::string_view kOwn = " _dims _invoke _model _reset _run _weights ";
  const bool is_own = (function.starts_with(model) && is_among(kOwn, function.substr(model.size()))) ||
                      function.starts_with(model + "_cpu_check") ||
                      function.starts_with(model + "_run_layers");
  const bool is_like_kernel = function.starts_with("layer") && is_digit(function[std::strlen("layer")]);
  if (!is_free_identifier(function) || is_own || is_like_kernel || is_among(kMacros, function) ||
      is_among(" main memcpy memmove memset ", function)) {
    fail<UsageError>("the custom function {:?} is not a C identifier, or is reserved. Choose another name",
                     function);
  }
}

std::string upper_case(std::string text) {
  for (char& c : text) c = is_lower(c) ? static_cast<char>(c - 'a' + 'A') : c;
  return text;
}

std::string DistinctNames::claim(const std::string& wanted) {
  std::string name = wanted;
  for (int number = 2; !taken_.insert(lower_case(name)).second; ++number)
    name = fmt::format("{}_{}", wanted, number);
  return name;
}

Scope::Scope(const std::string& model) {
  for (const char* suffix : {"_invoke", "_run", "_reset", "_dims", "_model"}) names_.claim(model + suffix);
}

std::string Scope::declare(std::string_view text, std::string_view noun) {
  const std::string name = to_identifier(lower_case(std::string(text)), noun);
  const bool reserved = is_among(kMacros, name) || is_among(kLocals, name) || name.ends_with("_t");
  return names_.claim(reserved ? fmt::format("{}_{}", name, noun) : name);
}

}  // namespace onnx2cpp::driver

namespace onnx2cpp {

std::vector<std::string> npy_file_names(const std::vector<std::string>& names) {
  driver::DistinctNames stems;
  std::vector<std::string> files;
  for (const std::string& name : names) {
    const std::string words = driver::join_words(name);
    files.push_back(stems.claim(words.empty() ? "tensor" : words) + ".npy");
  }
  return files;
}

}  // namespace onnx2cpp
