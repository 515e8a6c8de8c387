#include "tools/onnx2cpp/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

namespace onnx2cpp::cli {

std::string printable(std::string_view text) {
  // fmt's debug form also escapes quotes and backslashes, which show as themselves.
  const std::string quoted = fmt::format("{:?}", text);
  std::string result;
  for (size_t i = 1; i + 1 < quoted.size(); ++i) {
    if (quoted[i] == '\\' && (quoted[i + 1] == '\\' || quoted[i + 1] == '"')) ++i;
    result += quoted[i];
  }
  return result;
}

void print_message(std::string_view kind, std::string_view message) {
  std::vector<std::string> lines;
  for (const auto line : std::views::split(message, '\n'))
    lines.push_back(printable({line.begin(), line.end()}));
  std::fflush(stdout);
  fmt::println(stderr, "onnx2cpp: {}: {}", kind, fmt::join(lines, "\n"));
}

std::string format_bytes(int64_t bytes) {
  const auto amount = static_cast<double>(bytes);
  if (amount < 0x1p10) return fmt::format("{} B", bytes);
  if (amount < 0x1p20) return fmt::format("{:.1f} KiB", amount / 0x1p10);
  return fmt::format("{:.2f} MiB", amount / 0x1p20);
}

std::string format_count(int64_t count) { return fmt::format("{}", fmt::group_digits(count)); }

std::string format_seconds(double seconds) {
  if (seconds < 1e-3) return fmt::format("{:.2f} us", seconds * 1e6);
  return fmt::format("{:.3f} ms", seconds * 1e3);
}

void print_table(std::string_view alignment, std::vector<Row> rows) {
  std::vector<size_t> widths(alignment.size());
  for (Row& row : rows) {
    for (size_t column = 0; column < row.size(); ++column) {
      row[column] = printable(row[column]);
      // The last cell of a row may run on under the columns that the row lacks.
      if (column + 1 < row.size() || row.size() == widths.size())
        widths[column] = std::max(widths[column], row[column].size());
    }
  }
  for (const Row& row : rows) {
    std::string line;
    for (size_t column = 0; column < row.size(); ++column) {
      line += alignment[column] == '<' ? fmt::format("{:<{}}  ", row[column], widths[column])
                                       : fmt::format("{:>{}}  ", row[column], widths[column]);
    }
    fmt::println("{}", line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

void print_markdown_table(const std::vector<Row>& rows) {
  for (const Row& row : rows) {
    fmt::println("| {} |", fmt::join(row, " | "));
    if (&row == &rows.front()) fmt::println("|{}|", fmt::join(Row(row.size(), "---"), "|"));
  }
}

}  // namespace onnx2cpp::cli
