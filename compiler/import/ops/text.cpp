// Operators that look at the characters of strings.
#include <locale>

#include "compiler/import/messages.h"
#include "compiler/import/ops/lookup.h"
#include "compiler/import/strings.h"

namespace onnx2cpp::importer {
namespace {

Value string_input(const Call& call, int position) {
  const TypedValue& input = call.typed_input(position);
  if (input.type != ElementType::String) {
    fail("its input {} is {}, but must hold strings", quote(call.node->inputs[position]),
         name_of(input.type));
  }
  return input.value;
}

/// How many of `flags` are true along the last axis, which stays.
Value count_true(Value flags) { return sum(cast(flags, Type::Int32), {-1}, true); }
Value running_count(Value flags) {
  return flags.builder->prefix(Op::Add, cast(flags, Type::Int32), flags.rank() - 1);
}
Value byte_count(Value strings) { return count_true(strings > 0); }
Value byte_positions(Value strings) { return iota(*strings.builder, strings.dim(-1), Type::Int32); }

/// Reads each string at `positions`, to whose leading axes the strings broadcast.
Value bytes_at(Value strings, Value positions) {
  Shape shape = positions.shape();
  shape.back() = strings.dim(-1);
  return strings.builder->gather(broadcast_to(strings, shape),
                                 join(axes_from(0, positions.rank() - 1), IndexMap(1)),
                                 {positions.rank() - 1}, {positions});
}

/// Moves the last axis `count` places towards its start, or its end if that is negative. Zeros fill in.
Value shifted(Value x, int64_t count) {
  const int64_t before = std::max<int64_t>(-count, 0);
  return slice(pad(x, -1, before, count + before, scalar_like(x, 0)), -1, count + before, x.dim(-1));
}

TypedValue string_concat(const Call& call) {
  const int64_t width = string_input(call, 0).dim(-1).max() + string_input(call, 1).dim(-1).max();
  const Value first = widen_strings(call.input(0), width);
  const Value second = widen_strings(call.input(1), width);
  const Value positions = broadcast_to(byte_positions(first) - byte_count(call.input(0)),
                                       broadcast_shapes(*call.builder, first.shape(), second.shape()));
  return {select(positions < 0, first, bytes_at(second, positions)), ElementType::String};
}

/// Where the substrings of each string lie. Each field has a row for each string.
struct Pieces {
  Value count;
  Value begins;
  Value ends;
};

/// For each row and each k of `numbers`, the position of the k-th flag, from 1. It is 0 for k = 0, and
/// the length of the row if there are too few.
Value nth_true(Value flags, Value numbers) {
  return squeeze(count_true(unsqueeze(running_count(flags), 1) < unsqueeze(numbers, 1)), -1);
}

/// 0, 1, ... for as many pieces as any string has.
Value piece_numbers(Value count, int64_t most) {
  const Value largest = maximum(reduce(Op::Max, count, {0, 1}, false), 0);
  return iota(*count.builder, count.builder->bind(largest, 0, most), Type::Int32);
}

/// Where `delimiter` starts, from the left and without overlaps.
Value occurrences(Value strings, const std::string& delimiter) {
  Value matches = equal(strings, static_cast<uint8_t>(delimiter[0]));
  bool may_overlap = false;
  for (int i = 1; i < length(delimiter); ++i) {
    matches = matches & equal(shifted(strings, i), static_cast<uint8_t>(delimiter[i]));
    may_overlap = may_overlap || delimiter.starts_with(delimiter.substr(i));
  }
  if (!may_overlap) return matches;
  ir::Builder& builder = *strings.builder;
  const Value none = full(builder, Scalar{Type::Int32}, {strings.dim(0)});
  const Values results = builder.loop(strings.dim(1), {none}, [&](const Dim& column, const Values& to_skip) {
    const Value starts = pick(matches, 1, column) & (to_skip[0] <= 0);
    return ir::Trip{{select(starts, delimiter.size(), to_skip[0]) - 1}, {starts}};
  });
  return transpose(results[1], {1, 0});
}

Pieces split_at_delimiter(Value strings, const std::string& delimiter, int64_t most_cuts) {
  most_cuts = std::min(most_cuts, strings.dim(1).max() / length(delimiter));
  Value cuts = occurrences(strings, delimiter);
  cuts = cuts & (running_count(cuts) <= most_cuts);
  const Value size = byte_count(strings);
  const Value count = select(size > 0, count_true(cuts) + 1, 0);
  const Value numbers = piece_numbers(count, most_cuts + 1);
  return {count, select(numbers > 0, nth_true(cuts, numbers) + delimiter.size(), 0),
          minimum(nth_true(cuts, numbers + 1), size)};
}

Pieces split_at_spaces(Value strings, int64_t most_cuts) {
  const Value is_space = equal(strings, ' ') | ((strings >= '\t') & (strings <= '\r'));
  const Value in_word = (strings > 0) & ~is_space;
  const Value firsts = in_word & ~shifted(in_word, -1);
  const Value count = minimum(count_true(firsts), most_cuts + 1);
  const Value numbers = piece_numbers(count, std::min(most_cuts + 1, (strings.dim(1).max() + 1) / 2));
  const Value word_ends = nth_true(in_word & ~shifted(in_word, 1), numbers + 1) + 1;
  const Value last_end = reduce(Op::Max, select(in_word, byte_positions(strings) + 1, 0), {1}, true);
  return {count, nth_true(firsts, numbers + 1),
          select(numbers < most_cuts, minimum(word_ends, last_end), last_end)};
}

TypedValues string_split(const Call& call) {
  const Value input = string_input(call, 0);
  const Shape shape = onnx_shape(call.typed_input(0));
  const Value strings = reshape(input, {element_count(shape), input.dim(-1)});
  const int64_t limit = call.integer("maxsplit", -1);
  const int64_t most_cuts = limit < 0 ? input.dim(-1).max() : std::min(limit, input.dim(-1).max());
  const std::string delimiter = call.text("delimiter", "");
  if (delimiter.find('\0') != std::string::npos) fail("its delimiter holds a NUL, which no string can");
  const Pieces pieces = delimiter.empty() ? split_at_spaces(strings, most_cuts)
                                          : split_at_delimiter(strings, delimiter, most_cuts);
  const Value positions = unsqueeze(pieces.begins, 2) + byte_positions(strings);
  const Value parts =
      select(positions < unsqueeze(pieces.ends, 2), bytes_at(unsqueeze(strings, 1), positions), 0);
  return {{split_axis(parts, 0, shape), ElementType::String},
          {reshape(cast(pieces.count, Type::Int64), shape), ElementType::Int64}};
}

Value change_case(Value strings, char from, char to) {
  return select((strings >= from) & (strings <= from + ('z' - 'a')), strings - from + to, strings);
}

/// The rows of `strings` that are no stop words, or else one empty string.
Value without_stop_words(Value strings, std::vector<std::string> words, bool case_sensitive) {
  ir::Builder& builder = *strings.builder;
  for (std::string& word : words) {
    for (char& letter : word) letter = case_sensitive ? letter : std::tolower(letter, std::locale::classic());
  }
  const Value kept = find_strings(case_sensitive ? strings : change_case(strings, 'A', 'a'), words) < 0;
  const Dim count = builder.bind(maximum(count_true(kept), 1), 1, std::max<int64_t>(strings.dim(0).max(), 1));
  // Stop words all go to a row that is then cut off.
  const Dim spare = max(strings.dim(0), 1);
  const Value rows = select(kept, running_count(kept) - 1, dim_value(builder, spare, Type::Int32));
  const Value empty = full(builder, Scalar{Type::UInt8}, {spare + 1, strings.dim(1)});
  const Value packed = builder.scatter(empty, strings, {Affine(), ir::axis(1)}, {0},
                                       {broadcast_to(unsqueeze(rows, 1), strings.shape())});
  return slice(packed, 0, 0, count);
}

TypedValue string_normalizer(const Call& call) {
  Value strings = string_input(call, 0);
  const bool in_one_row = strings.rank() == 3;
  if (in_one_row) strings = squeeze(strings, 0);
  if (strings.rank() != 2) fail<ShapeError>("its input must be a vector, or a matrix of one row");
  if (!call.texts("stopwords").empty())
    strings = without_stop_words(strings, call.texts("stopwords"), call.flag("is_case_sensitive"));
  const std::string_view action = call.choice("case_change_action", {"NONE", "LOWER", "UPPER"});
  if (action == "LOWER") strings = change_case(strings, 'A', 'a');
  if (action == "UPPER") strings = change_case(strings, 'a', 'A');
  if (action != "NONE" || (!call.flag("is_case_sensitive") && !call.texts("stopwords").empty()))
    call.note("it knows the case of the ASCII letters only");
  return {in_one_row ? unsqueeze(strings, 0) : strings, ElementType::String};
}

}  // namespace

Operators text_operators() {
  return taking(
      Takes::NumbersAndStrings,
      {
          {"StringConcat", string_concat},
          {"StringNormalizer", string_normalizer, "only ASCII letters have a case, whatever the locale"},
          {"StringSplit", string_split, "only ASCII characters count as white space"},
      });
}

}  // namespace onnx2cpp::importer
