// Text for a terminal.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace onnx2cpp::cli {

/// `text` with escapes for whatever would not show as itself, so that a model cannot steer the terminal.
std::string printable(std::string_view text);

/// Prints "onnx2cpp: KIND: MESSAGE" to standard error.
void print_message(std::string_view kind, std::string_view message);

std::string format_bytes(int64_t bytes);
std::string format_count(int64_t count);
std::string format_seconds(double seconds);

using Row = std::vector<std::string>;

/// Prints aligned columns. `alignment` has a `<` or a `>` for each.
void print_table(std::string_view alignment, std::vector<Row> rows);
/// The first row is the heading.
void print_markdown_table(const std::vector<Row>& rows);

}  // namespace onnx2cpp::cli
