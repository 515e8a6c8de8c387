#include "driver/gpu_header.h"

#include <fmt/format.h>

namespace onnx2cpp::driver {

std::string declare_gpu_functions(const std::string& name, const Target& target) {
  const bool is_cuda = target.has("cuda");
  std::string text = fmt::format(R"(
// Prepares the device: its memory, the weights and the kernels. Call it before any other function, with a
// context of zeros, in which it sets `workspace`. Weights in a file go in the context first, and are not needed
// afterwards. `options` may be null. After a failure there is nothing to destroy.
onnx2cpp_status {0}_create(onnx2cpp_context* context, const onnx2cpp_gpu_options* options);
void {0}_destroy(onnx2cpp_context* context);

// The same as {0}_invoke, for tensors on the device: each is {1}. It returns without waiting
// for the results.
onnx2cpp_status {0}_enqueue(
    const onnx2cpp_context* context, const void* const* inputs, void* const* outputs, int64_t* dims);
// Waits for all that is enqueued, and gives the first failure in it, such as an index out of range.
onnx2cpp_status {0}_finish(const onnx2cpp_context* context);

// Starts any state afresh, as it is after {0}_create.
onnx2cpp_status {0}_reset(const onnx2cpp_context* context);
)",
                                 name, is_cuda ? "a device pointer" : "a cl_mem");
  if (is_cuda) return text;
  return text + fmt::format(R"(
// Gives the size of a cache that makes a later {0}_create quicker, and writes it to `bytes` if that has the
// room. Gives 0 if the options' cache was used, or if the driver has none to give.
size_t {0}_cache(const onnx2cpp_context* context, void* bytes, size_t room);
)",
                            name);
}

std::string gpu_class(const std::string& name, const std::string& run, const std::string& call) {
  return fmt::format(R"(// The model together with its place on the device.
class {0}_model {{
 public:
  {0}_model() = default;
  {0}_model(const {0}_model&) = delete;
  {0}_model& operator=(const {0}_model&) = delete;
  ~{0}_model() {{ {0}_destroy(&context); }}

  onnx2cpp_status create(const onnx2cpp_gpu_options* options = nullptr) {{
    {0}_destroy(&context);
    return {0}_create(&context, options);
  }}

  onnx2cpp_status reset() {{ return {0}_reset(&context); }}

{1} {{
{2};
  }}

  // For weights in a file, the seed and the other functions.
  onnx2cpp_context context = onnx2cpp_context();
}};
)",
                     name, run, call);
}

}  // namespace onnx2cpp::driver
