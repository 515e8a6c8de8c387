// Turns text from a model into names that are safe in C, in C++ and in a folder.
#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <string_view>

namespace onnx2cpp::driver {

/// `requested` once it is checked, or if that is empty the file's stem made an identifier.
std::string model_name(const std::string& requested, const std::filesystem::path& file);

/// Throws UsageError unless the header of `model` can declare a user's function of this name.
void check_function_name(const std::string& function, const std::string& model);

/// ASCII only, so that no locale can change the result.
std::string upper_case(std::string text);

/// Hands out names that differ from each other even where case is ignored, as it is in macros and in
/// some file systems.
class DistinctNames {
 public:
  /// `wanted`, with a number after it if it is taken.
  std::string claim(const std::string& wanted);

 private:
  std::set<std::string> taken_;
};

/// The parameters of one function, or the fields of one struct, in a model's header.
class Scope {
 public:
  explicit Scope(const std::string& model);
  /// An identifier like `text`, in lower case to keep clear of macros. `noun` makes up for text that
  /// is reserved, is empty or starts with a digit.
  std::string declare(std::string_view text, std::string_view noun);

 private:
  DistinctNames names_;
};

}  // namespace onnx2cpp::driver
