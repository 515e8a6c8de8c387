// Checks compiled code against test data or against the compiler's own evaluator.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "onnx2cpp/loaded_model.h"

namespace onnx2cpp {

struct VerifyOptions {
  /// One `test_data_set_N` folder, or their parent. Empty for seeded inputs and the evaluator.
  std::filesystem::path test_data;
  Inputs inputs;  ///< Without test data, values to use in place of seeded ones.
  /// Whether to compare every intermediate tensor with the evaluator too.
  bool per_layer = false;
  /// A float passes if |actual - expected| <= rtol * |expected| + atol. docs/command.md gives the defaults.
  std::optional<double> rtol, atol;
};

struct Comparison {
  std::string tensor;
  double largest_error = 0;
  std::string mismatch;  ///< What differs. Empty if the tensor passes.
};

/// One run of the compiled code.
struct Trial {
  std::string description;  ///< Its inputs and its reference.
  std::string failure;      ///< Set where only one side gave results.
  std::vector<Comparison> comparisons;

  bool passed() const;
};

struct Verification {
  std::vector<Trial> trials;
  std::vector<std::string> notes;
  std::vector<std::string> warnings;

  bool passed() const;
};

Verification verify(const std::filesystem::path& model, const Options& options,
                    const VerifyOptions& verify_options);

std::string to_json(const Verification& verification);

}  // namespace onnx2cpp
