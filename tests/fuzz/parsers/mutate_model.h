#pragma once

#include <string>

namespace onnx2cpp::fuzz {

/// Changes a few fields of a serialised model, so that it still parses. Empty if it did not parse before.
std::string mutate_model(const std::string& bytes, unsigned seed);

}  // namespace onnx2cpp::fuzz
