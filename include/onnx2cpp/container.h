#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

namespace onnx2cpp {

/// An input or output that is a sequence, an optional or both. Callers pass the tensors that it holds.
struct Container {
  std::string name;
  bool is_input = false;
  bool is_sequence = false;
  bool is_optional = false;  ///< An optional input is absent if a pointer to any of its tensors is null.
  /// The names of its tensors: its own, or NAME[0], NAME[1], ... for as many as a sequence can have.
  std::vector<std::string> tensors;
  /// The position in `dims` of an output sequence's length, unless it always has all its tensors.
  std::optional<size_t> length_dim;
  /// Likewise of an optional output's presence, which is 1 or 0.
  std::optional<size_t> presence_dim;

  bool holds(const std::string& tensor) const { return std::ranges::count(tensors, tensor) > 0; }
};

/// Whether callers may pass a null pointer for the input `tensor`.
inline bool is_optional_input(const std::vector<Container>& containers, const std::string& tensor) {
  return std::ranges::any_of(containers, [&](const Container& each) {
    return each.is_input && each.is_optional && each.holds(tensor);
  });
}

/// What the tensor at `position` of a sequence is called.
inline std::string element_name(const std::string& sequence, size_t position) {
  return sequence + "[" + std::to_string(position) + "]";
}

}  // namespace onnx2cpp
