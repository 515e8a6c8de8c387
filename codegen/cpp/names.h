#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

namespace onnx2cpp::kernel::cpp {

/// The identifiers of one scope. None is a keyword, a macro or a type, and none hides another.
class Names {
 public:
  /// The outermost scope of the model with this name, whose header declares names that start with it.
  explicit Names(std::string model) : model_(std::move(model)) {}
  /// A scope inside this one, which must outlive it.
  Names inner() const;

  /// A new name that is as close to `hint` as it can be.
  std::string declare(std::string_view hint);
  /// A new name that is `stem` and a number.
  std::string numbered(std::string_view stem);

 private:
  bool is_free(const std::string& name) const;

  std::string model_;
  const Names* outer_ = nullptr;
  std::set<std::string> taken_;
  std::map<std::string, int> next_number_;
};

}  // namespace onnx2cpp::kernel::cpp
