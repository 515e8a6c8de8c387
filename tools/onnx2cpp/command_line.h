// The command line. Its source file is the only one that sees CLI11.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "onnx2cpp/options.h"
#include "onnx2cpp/quantize.h"

namespace onnx2cpp::cli {

enum class Command : uint8_t { Generate, Inspect, Run, Verify, Bench, Quantize, Ops, Targets };

struct Request {
  Command command = Command::Generate;
  std::string model;
  Options options;
  EmitOptions emit;
  std::string folder;
  std::string depfile;
  std::vector<std::filesystem::path> constant_files;
  std::map<std::string, std::filesystem::path> input_files;
  std::map<std::string, Tensor> inputs;  ///< What those files hold.
  std::string test_data;
  std::string html;
  QuantizeOptions quantize;
  std::string quantized_model;
  std::optional<double> rtol, atol;
  double seconds = 1;
  bool check = false;
  bool per_layer = false;
  bool json = false;
  bool markdown = false;
};

/// Gives nothing once it has printed the help or the version. Throws UsageError.
std::optional<Request> parse_command_line(int argc, const char* const* argv);

}  // namespace onnx2cpp::cli
