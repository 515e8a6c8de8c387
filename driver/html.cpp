#include "driver/files.h"
#include "driver/page.h"
#include "onnx2cpp/report.h"

namespace onnx2cpp {

void write_html(const Report& report, const std::optional<Timing>& timing,
                const std::filesystem::path& file) {
  // Only a `<` can end a script element or open a comment in one, and JSON has it only inside strings.
  std::string data;
  for (const char next : to_json(report, timing)) data += next == '<' ? "\\u003c" : std::string(1, next);
  constexpr std::string_view kMark = "REPORT_JSON";
  std::string page(driver::page_template());
  driver::replace_file(file, page.replace(page.find(kMark), kMark.size(), data), "--html");
}

}  // namespace onnx2cpp
