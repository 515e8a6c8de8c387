// TfIdfVectorizer, which counts the n-grams of a vocabulary.
#include <algorithm>
#include <map>

#include "compiler/import/ops/lookup.h"

namespace onnx2cpp::importer {
namespace {

/// One level of a trie of the n-grams. A word is numbered by its first position in the pool.
struct Level {
  std::vector<int64_t> keys;     ///< For each node, its parent's number times the pool's size, plus its word.
  std::vector<int64_t> columns;  ///< For each node, where it is counted, or -1 if it only starts n-grams.
};

template <typename Word>
std::vector<int64_t> number_words(const std::vector<Word>& pool) {
  std::map<Word, int64_t> first_positions;
  std::vector<int64_t> numbers;
  for (const Word& word : pool)
    numbers.push_back(first_positions.emplace(word, length(numbers)).first->second);
  return numbers;
}

std::vector<Level> build_trie(const Call& call, const std::vector<int64_t>& pool) {
  const std::vector<int64_t> starts = join(call.integers("ngram_counts"), {length(pool)});
  const std::vector<int64_t> columns = call.integers("ngram_indexes");
  if (starts[0] < 0 || !std::ranges::is_sorted(starts)) fail("its ngram_counts do not divide its pool");
  std::vector<Level> levels(std::min<int64_t>(call.count("max_gram_length"), length(starts) - 1));
  std::vector<std::map<int64_t, int64_t>> nodes(levels.size());
  int n_gram = 0;
  for (int size = 1; size <= length(levels); ++size) {
    if ((starts[size] - starts[size - 1]) % size != 0) fail("its ngram_counts do not divide its pool");
    for (int64_t first = starts[size - 1]; first < starts[size]; first += size, ++n_gram) {
      if (n_gram >= length(columns)) fail("its ngram_indexes do not cover its pool");
      if (size < call.count("min_gram_length")) continue;
      int64_t node = 0;
      for (int depth = 0; depth < size; ++depth) {
        Level& level = levels[depth];
        const int64_t key = node * length(pool) + pool[first + depth];
        const auto [found, is_new] = nodes[depth].emplace(key, length(level.keys));
        if (is_new) level.keys.push_back(key);
        level.columns.resize(level.keys.size(), -1);
        node = found->second;
      }
      levels[size - 1].columns[node] = columns[n_gram];
    }
  }
  return levels;
}

/// Adds 1 to each row of `counts` for each of that row's `nodes` that has a column.
Value count_nodes(Value counts, Value nodes, const Level& level) {
  if (std::ranges::all_of(level.columns, [](int64_t column) { return column < 0; })) return counts;
  ir::Builder& builder = *counts.builder;
  const Value table =
      builder.constant(ir::Array::from_ints(Type::Int32, {length(level.columns)}, level.columns));
  const Value columns = select(nodes < 0, -1, take(table, nodes, 0));
  return builder.scatter(counts, cast(columns >= 0, Type::Float32), {ir::axis(0), Affine()}, {1}, {columns},
                         Op::Add);
}

/// `words` has a row of numbers from the pool for each text, with -1 for words that are not in it.
Value count_n_grams(const Call& call, Value words, const std::vector<int64_t>& pool, int64_t column_count) {
  Value counts = full(*call.builder, Scalar{Type::Float32}, {words.dim(0), column_count});
  const std::vector<Level> levels = build_trie(call, pool);
  if (levels.empty()) return counts;
  const Value roots = find_integers(words, levels[0].keys);
  counts = count_nodes(counts, roots, levels[0]);
  const int64_t most_skipped = std::min(call.integer("max_skip_count"), words.dim(1).max());
  for (int64_t stride = 1; stride <= most_skipped + 1; ++stride) {
    Value nodes = roots;
    for (int depth = 1; depth < length(levels); ++depth) {
      const Dim fitting = max(words.dim(1) - stride * depth, 0);
      const Value parents = cast(slice(nodes, 1, 0, fitting), Type::Int64);
      const Value next = cast(slice(words, 1, stride * depth, fitting), Type::Int64);
      // A missing parent makes the key negative too.
      nodes = find_integers(select(next < 0, -1, parents * pool.size() + next), levels[depth].keys);
      counts = count_nodes(counts, nodes, levels[depth]);
    }
  }
  return counts;
}

/// The attribute lists the weights in the pool's order.
Value column_weights(const Call& call, int64_t column_count) {
  const std::vector<int64_t> columns = call.integers("ngram_indexes");
  const std::vector<double> weights = call.reals("weights");
  require_count(weights.size(), columns.size(), "weights");
  std::map<int64_t, double> by_column;
  const ir::Array table(Type::Float32, {column_count});
  for (size_t i = 0; i < columns.size(); ++i) {
    if (by_column.emplace(columns[i], weights[i]).first->second != weights[i])
      fail("n-grams that share a column must share a weight");
    table.set(columns[i], Scalar::from_double(Type::Float32, weights[i]));
  }
  return call.builder->constant(table);
}

Value tf_idf_vectorizer(const Call& call) {
  const bool strings = call.typed_input(0).type == ElementType::String;
  if (!strings && !is_integer(call.input(0).type())) fail("its input must hold strings or integers");
  const std::vector<std::string> texts = call.texts("pool_strings");
  const std::vector<int64_t> integers = call.integers("pool_int64s");
  const std::vector<int64_t> pool = strings ? number_words(texts) : number_words(integers);
  const std::vector<int64_t> columns = call.integers("ngram_indexes");
  if (pool.empty() || columns.empty()) fail("it has no n-grams of its input's type");
  if (std::ranges::min(columns) < 0) fail("its ngram_indexes must not be negative");
  const Dim column_count = Dim(std::ranges::max(columns)) + 1;

  Value words = strings ? find_strings(call.input(0), texts) : find_integers(call.input(0), integers);
  if (words.rank() > 2) fail<ShapeError>("its input must be a vector or a matrix");
  const bool batched = words.rank() == 2;
  if (!batched) words = reshape(words, {1, element_count(words.shape())});
  Value y = count_n_grams(call, words, pool, column_count.value());

  const std::string_view mode = call.choice("mode", {"TF", "IDF", "TFIDF"});
  if (mode == "IDF") y = minimum(y, 1);
  if (mode != "TF" && !call.reals("weights").empty()) y = y * column_weights(call, column_count.value());
  return batched ? y : squeeze(y, 0);
}

}  // namespace

Operators n_gram_operators() {
  return taking(Takes::NumbersAndStrings, {{"TfIdfVectorizer", tf_idf_vectorizer}});
}

}  // namespace onnx2cpp::importer
