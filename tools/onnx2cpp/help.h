// The manual page and shell completion. Both come from the parser's own options, so neither can go stale.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace onnx2cpp::cli {

struct OptionHelp {
  std::string name;
  std::string value;  ///< Such as "DIR" or "cpp|llvm|object". Empty for a flag.
  std::string text;
  std::string shared_group;  ///< Its heading, if it is one of a group that several commands take.
};

struct CommandHelp {
  std::string name;  ///< Empty for generating code, which comes first in a list of commands.
  std::string summary;
  std::string examples;
  bool takes_model = false;
  std::vector<OptionHelp> options;
};

/// In roff.
std::string manual_page(const std::vector<CommandHelp>& commands);

/// What the last of `words` could become. They follow the program's name, and the last may be empty.
/// "<files>" stands for the names of files, which the shell knows better.
std::vector<std::string> completions(const std::vector<CommandHelp>& commands,
                                     std::span<const std::string> words);

}  // namespace onnx2cpp::cli
