// The files of a model for OpenCL or CUDA.
#pragma once

#include <map>
#include <string>

#include "driver/compile.h"

namespace onnx2cpp::driver {

/// Throws UsageError for what only CPUs have.
void check_gpu_options(const Options& options, const Target& target);
void check_gpu_options(const EmitOptions& emit, const Target& target);

/// Throws ModelError for a kernel that some devices could not take, and notes what the others need.
void check_gpu_kernels(const kernel::Module& module, const Target& target, Report& report);

/// NAME.cpp or NAME.cu.
std::string gpu_source_name(const Compilation& compiled);

/// That file, NAME.h and the stub: all but the weights and the manifest.
std::map<std::string, std::string> gpu_files(const Compilation& compiled);

}  // namespace onnx2cpp::driver
