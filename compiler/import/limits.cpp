#include "compiler/import/limits.h"

#include <algorithm>

#include "compiler/base/check.h"
#include "compiler/import/messages.h"

namespace onnx2cpp::importer {
namespace {

struct Size {
  int64_t nodes = 0;
  int nesting = 0;
};

/// Measures each function once, however often it is called.
class Measure {
 public:
  explicit Measure(const Document& document) : document_(&document) {}

  Size of(const GraphDef& graph, int depth) {
    kNesting.check(depth);
    Size size{std::ssize(graph.nodes)};
    const auto include = [&](const Size& inner) {
      size = {size.nodes + inner.nodes, std::max(size.nesting, inner.nesting + 1)};
      kNodes.check(size.nodes);
      kNesting.check(depth + size.nesting);
    };
    for (const NodeDef& node : graph.nodes) {
      for (const auto& [name, attribute] : node.attributes) {
        if (attribute.graph) include(of(*attribute.graph, depth + 1));
      }
      if (document_->function_of(node) != nullptr) include(of_call(node, depth + 1));
    }
    return size;
  }

 private:
  Size of_call(const NodeDef& node, int depth) {
    const FunctionDef* function = document_->function_of(node);
    const auto [entry, is_new] = sizes_.try_emplace(function);
    if (is_new) entry->second = of(function->body, depth);
    if (!entry->second) fail("the function {} calls itself, so the model is invalid", quote(node.op_type));
    return *entry->second;
  }

  const Document* document_;
  std::map<const FunctionDef*, std::optional<Size>> sizes_;  ///< Unset while it is being measured.
};

}  // namespace

void Limit::check(int64_t amount) const {
  if (amount > most) fail("it is past the limit of {} {}; {}", fmt::group_digits(most), what, remedy);
}

void check_shape(const Shape& shape) {
  constexpr Limit kElements{int64_t{1} << 48, "elements in a tensor", "give it smaller dimensions"};
  kRank.check(length(shape));
  // An empty tensor's other extents still make strides.
  double elements = 1;
  for (const Dim& extent : shape) elements *= std::max(static_cast<double>(extent.max()), 1.0);
  kElements.check(static_cast<int64_t>(std::min(elements, 0x1p62)));
}

int64_t count_nodes(const Document& document) { return Measure(document).of(document.graph, 0).nodes; }

}  // namespace onnx2cpp::importer
