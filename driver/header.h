#pragma once

#include <string>
#include <vector>

#include "compiler/target/target.h"
#include "onnx2cpp/report.h"

namespace onnx2cpp::driver {

/// NAME.h, which serves every back end: for a CPU, all but NAME_invoke is inline.
std::string print_header(const Report& report, const Target& target);

std::string c_type(ElementType type);
/// `head(items)`, on one line if that fits and otherwise with an item on each.
std::string with_list(const std::string& head, const std::vector<std::string>& items);

}  // namespace onnx2cpp::driver
