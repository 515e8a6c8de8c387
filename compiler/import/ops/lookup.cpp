#include "compiler/import/ops/lookup.h"

#include <bit>
#include <map>
#include <random>
#include <set>

#include "compiler/import/strings.h"

namespace onnx2cpp::importer {
namespace {

/// A hash is the sum of the bytes times `factors`, so that NULs do not count.
struct Hashes {
  std::vector<int64_t> factors;
  std::vector<int64_t> of_keys;
};

/// Draws factors until different keys have different hashes.
Hashes distinct_hashes(const std::vector<std::string>& keys, int64_t width) {
  const size_t distinct = std::set(keys.begin(), keys.end()).size();
  std::mt19937_64 generator;
  Hashes hashes;
  while (std::set(hashes.of_keys.begin(), hashes.of_keys.end()).size() != distinct) {
    hashes = {};
    for (int64_t i = 0; i < width; ++i) hashes.factors.push_back(static_cast<int64_t>(generator()));
    for (const std::string& key : keys) {
      uint64_t hash = 0;
      for (size_t i = 0; i < key.size(); ++i)
        hash += static_cast<uint64_t>(hashes.factors[i]) * static_cast<uint8_t>(key[i]);
      hashes.of_keys.push_back(static_cast<int64_t>(hash));
    }
  }
  return hashes;
}

Value vector_of(ir::Builder& builder, Type type, const std::vector<int64_t>& values) {
  return builder.constant(ir::Array::from_ints(type, {length(values)}, values));
}

}  // namespace

Value find_integers(Value x, const std::vector<int64_t>& keys) {
  ir::Builder& builder = *x.builder;
  if (keys.empty()) return full(builder, Scalar::from_int(Type::Int32, -1), x.shape());
  std::map<int64_t, int64_t> first_positions;
  for (int i = 0; i < length(keys); ++i) first_positions.emplace(keys[i], i);
  std::vector<int64_t> sorted;
  std::vector<int64_t> positions;
  for (const auto& [key, position] : first_positions) {
    sorted.push_back(key);
    positions.push_back(position);
  }
  // A binary search without branches, for the last key that is not greater.
  const Value table = vector_of(builder, Type::Int64, sorted);
  x = cast(x, Type::Int64);
  Value found = full(builder, Scalar{Type::Int32}, x.shape());
  for (size_t step = std::bit_floor(sorted.size() - 1); step > 0; step /= 2) {
    const Value next = minimum(found + step, sorted.size() - 1);
    found = select(take(table, next, 0) <= x, next, found);
  }
  return select(equal(take(table, found, 0), x), take(vector_of(builder, Type::Int32, positions), found, 0),
                -1);
}

Value find_strings(Value strings, const std::vector<std::string>& keys) {
  ir::Builder& builder = *strings.builder;
  if (keys.empty())
    return full(builder, Scalar::from_int(Type::Int32, -1), extents_of(strings, 0, strings.rank() - 1));
  const Value table = string_constant(builder, keys).value;
  const Hashes hashes = distinct_hashes(keys, table.dim(1).value());
  const Dim hashed = min(strings.dim(-1), table.dim(1));
  const Value factors = slice(vector_of(builder, Type::Int64, hashes.factors), 0, 0, hashed);
  const Value hash = sum(cast(slice(strings, -1, 0, hashed), Type::Int64) * factors, {-1}, false);
  const Value candidate = find_integers(hash, hashes.of_keys);
  return select(equal_strings(strings, take(table, maximum(candidate, 0), 0)), candidate, -1);
}

}  // namespace onnx2cpp::importer
