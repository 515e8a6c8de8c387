#include "tools/onnx2cpp/help.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "onnx2cpp/catalog.h"

namespace onnx2cpp::cli {
namespace {

constexpr const char* kFiles = "<files>";

std::string roff(std::string_view text) {
  std::string escaped;
  for (const char next : text) {
    if (next == '-' || next == '\\') escaped += '\\';
    escaped += next;
  }
  return escaped;
}

std::string option_entry(const OptionHelp& option) {
  const std::string value = option.value.empty() ? "" : fmt::format(" \\fI{}\\fR", roff(option.value));
  return fmt::format(".TP\n\\fB{}\\fR{}\n{}.\n", roff(option.name), value, roff(option.text));
}

std::string synopsis(const CommandHelp& command) {
  return fmt::format("\\fBonnx2cpp{}{}\\fR{} [\\fIOPTIONS\\fR]\n.br\n", command.name.empty() ? "" : " ",
                     command.name, command.takes_model ? " \\fIMODEL\\fR" : "");
}

/// The options that generating code takes, which include all the shared ones.
std::string options_section(const CommandHelp& generate) {
  std::string text = ".SH OPTIONS\n", group;
  for (const OptionHelp& option : generate.options) {
    if (option.shared_group.empty()) text += option_entry(option);
  }
  for (const OptionHelp& option : generate.options) {
    if (option.shared_group.empty()) continue;
    if (option.shared_group != group) text += fmt::format(".SS {}\n", option.shared_group);
    group = option.shared_group;
    text += option_entry(option);
  }
  return text;
}

std::string command_section(const CommandHelp& command) {
  std::string own, shared;
  for (const OptionHelp& option : command.options) {
    if (!option.shared_group.empty()) {
      shared = " It also takes the model options and the code options.";
    } else if (option.name != "--help") {
      own += option_entry(option);
    }
  }
  return fmt::format(".SS {}\n{}.{}\n{}.PP\n.nf\n{}\n.fi\n", command.name, roff(command.summary), shared, own,
                     roff(command.examples));
}

std::vector<std::string> values_of(const OptionHelp& option, const std::string& typed) {
  std::vector<std::string> values;
  if (option.value == "DIR" || option.value == "FILE") return {kFiles};
  if (option.value == "STAGE") return stage_names();
  if (option.value == "TARGET") {
    const std::string earlier = typed.substr(0, typed.rfind(',') + 1);
    for (const TargetInfo& target : targets()) values.push_back(earlier + target.name);
  } else if (option.value.find('|') != std::string::npos) {
    for (const auto choice : std::views::split(option.value, '|'))
      values.emplace_back(choice.begin(), choice.end());
  }
  return values;
}

std::vector<std::string> candidates(const std::vector<CommandHelp>& commands,
                                    std::span<const std::string> words) {
  const auto named = std::ranges::find(commands, words.front(), &CommandHelp::name);
  const CommandHelp& command = words.size() > 1 && named != commands.end() ? *named : commands.front();
  if (words.size() > 1) {
    const auto option = std::ranges::find(command.options, words[words.size() - 2], &OptionHelp::name);
    if (option != command.options.end() && !option->value.empty()) return values_of(*option, words.back());
  }
  std::vector<std::string> found;
  if (words.back().starts_with('-')) {
    for (const OptionHelp& option : command.options) found.push_back(option.name);
    return found;
  }
  if (words.size() == 1) {
    for (const CommandHelp& each : commands | std::views::drop(1)) found.push_back(each.name);
  }
  if (command.takes_model) found.emplace_back(kFiles);
  return found;
}

}  // namespace

std::string manual_page(const std::vector<CommandHelp>& commands) {
  const CommandHelp& generate = commands.front();
  std::string page = fmt::format(
      ".TH ONNX2CPP 1 \"\" \"onnx2cpp {}\"\n.nh\n.ad l\n"
      ".SH NAME\nonnx2cpp \\- compile an ONNX model to standalone C++\n.SH SYNOPSIS\n",
      version());
  for (const CommandHelp& command : commands) page += synopsis(command);
  page += fmt::format(".SH DESCRIPTION\n{}\n.PP\n.nf\n{}\n.fi\n{}.SH COMMANDS\n", roff(generate.summary),
                      roff(generate.examples), options_section(generate));
  for (const CommandHelp& command : commands | std::views::drop(1)) page += command_section(command);
  return page + ".SH SEE ALSO\nThe manual, which starts at \\fIPREFIX\\fR/share/onnx2cpp/README.md.\n";
}

std::vector<std::string> completions(const std::vector<CommandHelp>& commands,
                                     std::span<const std::string> words) {
  if (words.empty()) return {};
  std::vector<std::string> found = candidates(commands, words);
  std::erase_if(found,
                [&](const std::string& each) { return each != kFiles && !each.starts_with(words.back()); });
  return found;
}

}  // namespace onnx2cpp::cli
