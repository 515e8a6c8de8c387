// What this build of the compiler supports.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace onnx2cpp {

std::string_view version();

struct OperatorInfo {
  std::string domain;
  std::string name;
  int first_opset = 1;
  int last_opset = 1;
  std::string limits;  ///< What it does not take, if anything.
};

/// Sorted by domain and name.
std::vector<OperatorInfo> operators();

struct TargetInfo {
  std::string name;
  std::string description;
  bool runs_here = false;
  bool is_gpu = false;  ///< Whether such a target runs here shows only when a model is loaded.
};

/// `native` comes first.
std::vector<TargetInfo> targets();

/// The stages of compilation in order, as `Options::dump_after` names them.
std::vector<std::string> stage_names();

}  // namespace onnx2cpp
