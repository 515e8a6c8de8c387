#include "driver/target_list.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "codegen/select/select.h"
#include "compiler/base/check.h"
#include "compiler/import/spelling.h"

namespace onnx2cpp::driver {
namespace {

Target find_or_suggest(const std::string& name) {
  std::set<std::string> names = {"native"};
  for (const Target& target : all_targets()) names.insert(target.name);
  const std::string nearest = names.contains(name) ? "" : importer::suggestion(name, names);
  if (!nearest.empty())
    fail<UsageError>("unknown target {:?}{}. `onnx2cpp targets` lists them", name, nearest);
  return find_target(name);
}

}  // namespace

std::string TargetList::names() const {
  std::string text;
  for (const Target& target : targets) text += (text.empty() ? "" : ",") + target.name;
  return text;
}

const Target* TargetList::chosen_here() const {
  // The last resort is compiled for the architecture of the others.
  if (!runs_here({.architecture = targets.front().architecture})) return nullptr;
  const auto found = std::ranges::find_if(targets, runs_here);
  return found == targets.end() ? nullptr : &*found;
}

TargetList parse_targets(std::string_view list) {
  std::set<std::string> names;
  const std::string terminated = fmt::format("{},", list);
  for (size_t start = 0, end = 0; start < terminated.size(); start = end + 1) {
    end = terminated.find(',', start);
    names.insert(terminated.substr(start, end - start));
  }
  std::vector<Target> named;
  for (const std::string& name : names) named.push_back(find_or_suggest(name));
  // Within an architecture, a target has all the features of those that have fewer, and generic is last.
  std::ranges::stable_sort(named, std::greater(), [](const Target& target) {
    return std::pair(target.features.size(), target.is_32_bit());
  });

  TargetList result{.targets = {named.front()}};
  for (const Target& target : named | std::views::drop(1)) {
    const Target& better = result.targets.back();
    if (target.architecture != named.front().architecture && target.architecture != Architecture::Generic) {
      fail<UsageError>(
          "--target: {} and {} are for different architectures. Generate the model once for each",
          named.front().name, target.name);
    }
    if (better.is_32_bit() && target.name != better.name) {
      fail<UsageError>("--target: {} is not chosen at run time, so it cannot be in a list with {}",
                       better.name, target.name);
    }
    if (target.features != better.features && kernel::has_optional_features(better)) {
      result.targets.push_back(target);
    } else if (target.name != better.name) {
      result.notes.push_back(fmt::format("the target {} is left out: every CPU that runs it would choose {}",
                                         target.name, better.name));
    }
  }
  return result;
}

}  // namespace onnx2cpp::driver
