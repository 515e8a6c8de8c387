#pragma once

#include <string_view>

namespace onnx2cpp::driver {

/// driver/page/page.html, with its style and scripts. They draw the JSON that replaces REPORT_JSON.
std::string_view page_template();

}  // namespace onnx2cpp::driver
