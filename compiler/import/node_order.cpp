#include "compiler/import/node_order.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "compiler/base/check.h"
#include "compiler/import/messages.h"

namespace onnx2cpp::importer {
namespace {

using Nodes = std::vector<const NodeDef*>;

class Dependencies {
 public:
  explicit Dependencies(const GraphDef& graph) {
    for (const InputDef& input : graph.inputs) producers_.emplace(input.name, nullptr);
    for (const auto& [name, tensor] : graph.initializers) producers_.emplace(name, nullptr);
    for (const NodeDef& node : graph.nodes) {
      for (const std::string& output : node.outputs) {
        if (!output.empty() && !producers_.emplace(output, &node).second) {
          fail("{}: it defines {}, which is already defined", describe(node), quote(output));
        }
      }
    }
  }

  Nodes producers(const std::vector<std::string>& names) const {
    Nodes nodes;
    for (const std::string& name : names) {
      const auto found = producers_.find(name);
      if (found != producers_.end() && found->second != nullptr) nodes.push_back(found->second);
    }
    return nodes;
  }

  /// `roots` and all that they read, depth first. It keeps its own stack, as chains can be very long.
  Nodes post_order(const Nodes& roots) const {
    Nodes order;
    std::unordered_set<const NodeDef*> entered;
    std::unordered_set<const NodeDef*> done;
    Nodes stack(roots.rbegin(), roots.rend());
    while (!stack.empty()) {
      const NodeDef* node = stack.back();
      if (!entered.insert(node).second) {
        if (done.insert(node).second) order.push_back(node);
        stack.pop_back();
        continue;
      }
      for (const auto* names : {&node->inputs, &node->captures}) {
        for (const NodeDef* producer : producers(*names)) {
          if (done.contains(producer)) continue;
          if (entered.contains(producer))
            fail("{}: it is part of a cycle, so the model is invalid", describe(*node));
          stack.push_back(producer);
        }
      }
    }
    return order;
  }

 private:
  std::unordered_map<std::string_view, const NodeDef*> producers_;
};

}  // namespace

Nodes needed_nodes(const GraphDef& graph, const std::vector<std::string>& outputs) {
  const Dependencies dependencies(graph);
  Nodes needed = dependencies.post_order(dependencies.producers(outputs));
  std::ranges::sort(needed);  // They are elements of one vector, so this is the file's order.
  return dependencies.post_order(needed);
}

std::string describe(const NodeDef& node) {
  return fmt::format("node {} ({})", quote(node.name), printable(node.op_type));
}

}  // namespace onnx2cpp::importer
