// `--self-test`: known inputs, and the bounds of right outputs, in a header that serves every back end.
#pragma once

#include <string>

#include "driver/compile.h"
#include "onnx2cpp/loaded_model.h"

namespace onnx2cpp::driver {

/// Gives NAME_self_test.h, and adds room for the outputs to the report's workspace. Inputs that are not
/// `given` are seeded. The evaluator gives the outputs.
std::string add_self_test(const std::filesystem::path& file, const Options& options, Compilation& compiled,
                          const Inputs& given);

}  // namespace onnx2cpp::driver
