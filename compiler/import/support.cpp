#include "compiler/import/support.h"

#include <fmt/format.h>

#include <set>

#include "compiler/import/custom_operators.h"
#include "compiler/import/messages.h"
#include "compiler/import/node_order.h"
#include "compiler/import/operators.h"
#include "compiler/import/schemas.h"

namespace onnx2cpp::importer {
namespace {

/// Why an operator of ONNX's is left out on purpose, or nothing.
std::string_view reason_for_refusing(const NodeDef& node) {
  if (node.domain == "ai.onnx.preview.training") return "it trains; export the model for inference";
  if (node.domain != kOnnxDomain) return {};
  if (node.op_type == "ImageDecoder") return "generated code has no image codecs; decode before the call";
  if (node.op_type == "RegexFullMatch")
    return "generated code has no regular expressions; match before the call";
  return {};
}

class Survey {
 public:
  Survey(const Document& document, const ModelOptions& options) : document_(&document), options_(&options) {}

  void visit(const GraphDef& graph, const std::vector<std::string>& outputs, bool in_branch) {
    for (const NodeDef* node : needed_nodes(graph, outputs)) {
      if (custom_function_of(*node, *options_) != nullptr) continue;
      for (const auto& [name, attribute] : node->attributes) {
        if (attribute.graph)
          visit(*attribute.graph, attribute.graph->outputs, in_branch || node->op_type == "If");
      }
      if (const FunctionDef* function = document_->function_of(*node)) {
        if (visited_.insert(function).second) visit(function->body, function->body.outputs, in_branch);
      } else if (find_operator(node->domain, node->op_type) == nullptr) {
        const std::string prefix = node->domain == kOnnxDomain ? "" : node->domain + ".";
        uses_[prefix + node->op_type].push_back(node);
        unavoidable_ = unavoidable_ || !in_branch;
      }
    }
  }

  UnsupportedOperators result() const {
    if (uses_.empty()) return {};
    std::string message = uses_.size() == 1 ? "an operator is not supported:\n"
                                            : fmt::format("{} operators are not supported:\n", uses_.size());
    for (const auto& [name, nodes] : uses_) {
      message += fmt::format("  {}, in node {}", printable(name), quote(nodes[0]->name));
      if (nodes.size() > 1) message += fmt::format(" and {} more", nodes.size() - 1);
      const std::string_view reason = reason_for_refusing(*nodes[0]);
      message += reason.empty() ? "\n" : fmt::format(": {}\n", reason);
    }
    message +=
        "`onnx2cpp ops` lists the supported ones. Replace these, cut the graph before them with --output, or "
        "compute them yourself with --custom-op OP=FUNCTION";
    return {message, unavoidable_};
  }

 private:
  const Document* document_;
  const ModelOptions* options_;
  std::set<const FunctionDef*> visited_;
  std::map<std::string, std::vector<const NodeDef*>> uses_;
  bool unavoidable_ = false;
};

void check_opset(const Opsets& opsets) {
  for (const std::string_view domain : {kOnnxDomain, kMlDomain}) {
    const auto found = opsets.find(domain);
    const int newest = newest_opset(domain).value_or(0);
    if (found == opsets.end() || found->second <= newest) continue;
    fail(
        "the model uses opset {0} of {1}, and the newest that is supported is {2}; export it for opset {2} "
        "or lower",
        found->second, domain, newest);
  }
}

}  // namespace

void check_opsets(const Document& document) {
  check_opset(document.opsets);
  for (const auto& [key, function] : document.functions) check_opset(function.opsets);
}

UnsupportedOperators find_unsupported(const Document& document, const std::vector<std::string>& outputs,
                                      const ModelOptions& options) {
  Survey survey(document, options);
  survey.visit(document.graph, outputs, false);
  return survey.result();
}

}  // namespace onnx2cpp::importer
