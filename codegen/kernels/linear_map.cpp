#include "codegen/kernels/linear_map.h"

#include <algorithm>
#include <tuple>

namespace onnx2cpp::kernel {
namespace {

Value weighted_sum(const std::map<int, double>& row, const Values& values) {
  auto first = std::ranges::find(row, 1.0, [](const auto& term) { return term.second; });
  if (first == row.end()) first = row.begin();
  Value sum = first->second == 1 ? values[first->first] : values[first->first] * first->second;
  for (const auto& [k, weight] : row) {
    if (k == first->first) continue;
    if (std::abs(weight) == 1) {
      sum = weight > 0 ? sum + values[k] : sum - values[k];
    } else {
      sum = fma(values[k], weight, sum);
    }
  }
  return sum;
}

}  // namespace

LinearMap::LinearMap(const ir::Array& matrix)
    : columns_(static_cast<int>(matrix.shape()[1])), rows_(matrix.shape()[0]) {
  for (int i = 0; i < matrix.size(); ++i) {
    if (const double entry = matrix.data<double>()[i]; entry != 0) rows_[i / columns_][i % columns_] = entry;
  }
  while (share_a_pair()) {
  }
}

bool LinearMap::share_a_pair() {
  std::map<std::tuple<int, int, double>, int> counts;
  for (const Row& row : rows_) {
    for (auto high = row.begin(); high != row.end(); ++high) {
      for (auto low = row.begin(); low != high; ++low) {
        // A ratio that float32 rounds would add error.
        const double ratio = low->second / high->second;
        if (static_cast<float>(ratio) == ratio) ++counts[{low->first, high->first, ratio}];
      }
    }
  }
  const auto best = std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; });
  if (best == counts.end() || best->second < 2) return false;
  const auto [low, high, ratio] = best->first;
  for (Row& row : rows_) {
    if (!row.contains(low) || !row.contains(high) || row[low] / row[high] != ratio) continue;
    row[columns_ + length(pairs_)] = row[high];
    row.erase(low);
    row.erase(high);
  }
  pairs_.push_back({{low, ratio}, {high, 1}});
  return true;
}

Values LinearMap::operator()(Values values) const {
  for (const Row& pair : pairs_) values.push_back(weighted_sum(pair, values));
  Values results;
  for (const Row& row : rows_) results.push_back(weighted_sum(row, values));
  return results;
}

}  // namespace onnx2cpp::kernel
