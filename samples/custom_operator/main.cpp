// Defines the two functions that network.h declares, and runs the model.
#include <array>
#include <cmath>
#include <cstdio>

#include "network.h"

namespace {

/// Stands for the handle of a device's driver.
struct Accelerator {
  int jobs = 0;
};

}  // namespace

// An operator that onnx2cpp does not know. Two nodes use it, each with its own alpha.
onnx2cpp_status snake(void* /*user*/, const float* input0, float* output0, int64_t input0_dim0,
                      int64_t input0_dim1, int64_t /*output0_dim0*/, int64_t /*output0_dim1*/, int64_t node) {
  static const std::array<float, 2> kAlphas = NETWORK_ATTRIBUTE_SNAKE_ALPHA;
  const float alpha = kAlphas[node];
  for (int64_t i = 0; i < input0_dim0 * input0_dim1; ++i) {
    const float sine = std::sin(alpha * input0[i]);
    output0[i] = input0[i] + sine * sine / alpha;
  }
  return ONNX2CPP_OK;
}

// One MatMul, taken over from onnx2cpp. Its second input is the model's weights.
onnx2cpp_status accelerated_matmul(void* user, const float* input0, const float* input1, float* output0,
                                   int64_t input0_dim0, int64_t input0_dim1, int64_t /*input1_dim0*/,
                                   int64_t input1_dim1, int64_t /*output0_dim0*/, int64_t /*output0_dim1*/,
                                   int64_t /*node*/) {
  const int64_t rows = input0_dim0, depth = input0_dim1, columns = input1_dim1;
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      float sum = 0;
      for (int64_t k = 0; k < depth; ++k) sum += input0[row * depth + k] * input1[k * columns + column];
      output0[row * columns + column] = sum;
    }
  }
  ++static_cast<Accelerator*>(user)->jobs;
  return ONNX2CPP_OK;
}

int main() {
  Accelerator accelerator;
  network_model model;
  model.set_user(&accelerator);

  const std::array<float, NETWORK_INPUT_X_ELEMENTS> x = {1, 2, 3};
  std::array<float, NETWORK_OUTPUT_Y_ELEMENTS> y{};
  const onnx2cpp_status status = model.run(x.data(), y.data());
  if (status != ONNX2CPP_OK) {
    std::fprintf(stderr, "%s\n", onnx2cpp_status_text(status));
    return 1;
  }
  std::printf("y = %.3f %.3f, accelerator jobs: %d\n", y[0], y[1], accelerator.jobs);
  return 0;
}
