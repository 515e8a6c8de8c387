#include "compiler/import/spelling.h"

#include <algorithm>
#include <locale>
#include <numeric>
#include <vector>

#include "compiler/import/messages.h"

namespace onnx2cpp::importer {
namespace {

/// Comparing takes the product of the lengths.
constexpr size_t kLongestCompared = 256;

bool same_letter(char a, char b) {
  return a == b || std::tolower(a, std::locale::classic()) == std::tolower(b, std::locale::classic());
}

/// How many letters must be added, dropped, changed or swapped with a neighbour. Case does not count.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1), last = row, before_last = row;
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    before_last.swap(last);
    last.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t changed = last[j - 1] + (same_letter(a[i - 1], b[j - 1]) ? 0 : 1);
      row[j] = std::min({changed, last[j] + 1, row[j - 1] + 1});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        row[j] = std::min(row[j], before_last[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

std::string suggestion(std::string_view given, const std::set<std::string>& names) {
  if (given.empty() || given.size() > kLongestCompared) return "";
  const std::string* nearest = nullptr;
  size_t too_far = given.size() / 3 + 1;
  for (const std::string& name : names) {
    if (name.size() >= given.size() + too_far) continue;
    const size_t distance = edit_distance(given, name);
    if (distance >= too_far) continue;
    nearest = &name;
    too_far = distance;
  }
  return nearest == nullptr ? "" : " (did you mean " + quote(*nearest) + "?)";
}

}  // namespace onnx2cpp::importer
