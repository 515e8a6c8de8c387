#include "onnx2cpp/catalog.h"

#include "compiler/import/import.h"
#include "compiler/passes/pipeline.h"
#include "compiler/target/target.h"

namespace onnx2cpp {

std::string_view version() { return ONNX2CPP_VERSION; }

std::vector<OperatorInfo> operators() {
  std::vector<OperatorInfo> result;
  for (const SupportedOperator& op : supported_operators()) {
    result.push_back({op.domain, op.name, op.first_opset, op.last_opset, op.limits});
  }
  return result;
}

std::vector<TargetInfo> targets() {
  std::vector<TargetInfo> result = {{"native", "The best target that this machine runs", true}};
  for (const Target& target : all_targets())
    result.push_back({target.name, target.description, runs_here(target), target.is_gpu()});
  return result;
}

std::vector<std::string> stage_names() {
  std::vector<std::string> names = {"import"};
  for (const std::string_view pass : passes::pass_names()) names.emplace_back(pass);
  names.insert(names.end(), {"kernels", "select"});
  return names;
}

}  // namespace onnx2cpp
