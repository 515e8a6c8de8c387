#include "driver/address_space.h"

#include <utility>

#include "compiler/base/check.h"

namespace onnx2cpp::driver {

void check_address_space(const std::filesystem::path& file, const Target& target, const Report& report,
                         const kernel::Module& module) {
  if (!target.is_32_bit()) return;
  const auto check = [&](int64_t number, const std::string& what) {
    if (std::in_range<int32_t>(number)) return;
    fail(
        "{}: {} reaches {}, and {} counts only to 2^31. Give smaller extents with --dim or --bound, or "
        "choose a "
        "64-bit target",
        file.string(), what, number, target.name);
  };
  for (const auto* tensors : {&report.inputs, &report.outputs}) {
    for (const TensorInfo& tensor : *tensors)
      check(tensor.max_bytes(), fmt::format("the size in bytes of {:?}", tensor.name));
  }
  check(report.workspace_bytes, "the size in bytes of the workspace");
  check(report.state_bytes, "the size in bytes of the state");
  check(report.weight_bytes, "the size in bytes of the weights");
  for (const DimInfo& dim : report.dims) check(dim.bounds.max, fmt::format("the dimension {:?}", dim.name));
  for (const kernel::Function& function : module.functions) {
    const std::string what = "an extent or a position in " + function.name;
    for (const kernel::Instruction& instruction : function.instructions) {
      if (instruction.op == kernel::Op::Literal && instruction.type.element == Type::Index)
        check(instruction.literal.as_int(), what);
    }
  }
}

}  // namespace onnx2cpp::driver
