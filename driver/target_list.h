#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "compiler/target/target.h"

namespace onnx2cpp::driver {

struct TargetList {
  /// The best comes first, and each needs fewer features than the one before.
  std::vector<Target> targets;
  std::vector<std::string> notes;  ///< On those that were left out, since no CPU would choose them.

  /// The names, joined by commas.
  std::string names() const;
  /// The one that the generated code chooses on this machine, or null.
  const Target* chosen_here() const;
};

/// Reads `--target`, whose order does not matter. Throws UsageError for an unknown name or a mix of
/// architectures.
TargetList parse_targets(std::string_view list);

}  // namespace onnx2cpp::driver
