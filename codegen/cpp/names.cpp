#include "codegen/cpp/names.h"

#include <algorithm>

namespace onnx2cpp::kernel::cpp {
namespace {

/// Keywords, and the macros and types in lower case that compilers and their intrinsics' headers define.
constexpr std::string_view kReserved =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl concept const"
    " consteval constexpr constinit const_cast continue co_await co_return co_yield decltype default delete "
    "do"
    " double dynamic_cast else enum explicit export extern false float for friend goto if inline int long "
    "mutable"
    " namespace new noexcept not not_eq nullptr operator or or_eq private protected public register"
    " reinterpret_cast requires return short signed sizeof static static_assert static_cast struct switch"
    " template this thread_local throw true try typedef typeid typename typeof union unsigned using virtual "
    "void"
    " volatile while xor xor_eq"
    " alloca errno fd_mask fd_set i386 linux main offsetof std u_char u_int u_long u_short uint ulong unix "
    "ushort ";

bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// Lower case, as macros are not, and without the underscores that mark a name as the compiler's.
std::string plain(std::string_view hint) {
  std::string name;
  for (const char next : hint) {
    const char lower = next >= 'A' && next <= 'Z' ? static_cast<char>(next - 'A' + 'a') : next;
    if ((lower >= 'a' && lower <= 'z') || is_digit(lower)) {
      name += lower;
    } else if (!name.empty() && !name.ends_with('_')) {
      name += '_';
    }
  }
  if (name.ends_with('_')) name.pop_back();
  return name.empty() || is_digit(name.front()) || name.starts_with("onnx2cpp") || name.starts_with("wasm_")
             ? "v" + name
             : name;
}

/// The standard's types and NEON's intrinsics are known by their endings.
bool is_reserved(const std::string& name) {
  const auto has_ending = [&](std::string_view ending) { return name.ends_with(ending); };
  return kReserved.find(" " + name + " ") != std::string_view::npos || name.ends_with("_t") ||
         (name.starts_with('v') &&
          std::ranges::any_of(std::initializer_list<std::string_view>{"_f32", "_s32", "_u32", "_u8"},
                              has_ending));
}

}  // namespace

Names Names::inner() const {
  Names names(model_);
  names.outer_ = this;
  names.next_number_ = next_number_;
  return names;
}

bool Names::is_free(const std::string& name) const {
  if (taken_.contains(name)) return false;
  if (outer_ != nullptr) return outer_->is_free(name);
  if (!name.starts_with(model_)) return true;
  static const std::set<std::string> kDeclared = {"_invoke", "_run",     "_reset",        "_dims",
                                                  "_model",  "_weights", "_weights_bytes"};
  const std::string suffix = name.substr(model_.size());
  return !kDeclared.contains(suffix) && !suffix.starts_with("_cpu_check");
}

std::string Names::declare(std::string_view hint) {
  const std::string stem = plain(hint);
  std::string name = stem;
  if (is_reserved(name) || !is_free(name)) {
    int& number = next_number_.try_emplace(stem + "_", 2).first->second;
    while (!is_free(name = stem + "_" + std::to_string(number))) ++number;
  }
  taken_.insert(name);
  return name;
}

std::string Names::numbered(std::string_view stem) {
  std::string start = plain(stem);
  if (is_digit(start.back())) start += '_';
  int& number = next_number_[start];
  std::string name;
  while (!is_free(name = start + std::to_string(number++))) continue;
  taken_.insert(name);
  return name;
}

}  // namespace onnx2cpp::kernel::cpp
