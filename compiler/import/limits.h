// What a model may ask of the compiler. docs/limits.md states these.
#pragma once

#include <cstdint>
#include <string_view>

#include "compiler/base/dim.h"
#include "compiler/import/document.h"

namespace onnx2cpp::importer {

struct Limit {
  int64_t most;
  std::string_view what;
  std::string_view remedy;

  /// Throws ModelError, naming the limit, if `amount` is past it.
  void check(int64_t amount) const;
};

constexpr Limit kFileBytes{(int64_t{1} << 31) - 1, "bytes in a file",
                           "save the weights as external data, or split the input"};
constexpr Limit kMessages{5'000'000, "protobuf messages in a file", "split the model"};
constexpr Limit kNodes{500'000, "nodes, with functions expanded", "split the model, or use a Loop"};
constexpr Limit kNesting{30, "levels of subgraphs and function calls", "inline some of them"};
constexpr Limit kRank{32, "axes in a tensor", "merge some of them"};
constexpr Limit kListLength{1 << 16, "entries in a list of extents or axes", "split the node"};
constexpr Limit kImpliedElements{1 << 28, "elements in a constant that the file does not store in full",
                                 "make it an input or a dense initializer"};

/// Refuses a shape past the limits on axes and on elements. The latter leaves all later arithmetic on sizes
/// room to spare.
void check_shape(const Shape& shape);

/// The nodes of the main graph and of all that they hold or call. Throws ModelError if there are too many,
/// if they nest too deeply, or if a function calls itself.
int64_t count_nodes(const Document& document);

/// Loops are unrolled, and built again when a guess about them fails. Nesting multiplies both.
inline Limit limit_on_lowerings(int64_t nodes) {
  return {20'000 + 256 * nodes, "nodes built for this model's loops", "nest them less deeply"};
}

}  // namespace onnx2cpp::importer
