// libFuzzer's entry point for generated code: it must take a weights file only if the header is its own.
#include <stdlib.h>
#include <string.h>

#include "onnx2cpp_runtime.h"

enum { CheckedBytes = 32, HeaderBytes = 64 };

// The model takes four floats and gives four, and needs no workspace.
onnx2cpp_status net_invoke(const onnx2cpp_context*, const void* const*, void* const*, int64_t*);
extern const unsigned char weights_file[];
extern const size_t weights_file_bytes;

// NOLINTNEXTLINE(readability-identifier-naming): it is libFuzzer's name.
int LLVMFuzzerTestOneInput(const unsigned char* data, size_t size) {
  if (size < HeaderBytes) return -1;
  // With another header the file ends there, so AddressSanitizer shows any read of a weight.
  const int is_own = memcmp(data, weights_file, CheckedBytes) == 0;
  void* file = NULL;
  if (posix_memalign(&file, ONNX2CPP_ALIGNMENT, is_own ? weights_file_bytes : HeaderBytes) != 0) abort();
  if (is_own) memcpy(file, weights_file, weights_file_bytes);
  memcpy(file, data, HeaderBytes);

  float x[4] = {0}, y[4];
  const void* input = x;
  void* output = y;
  const onnx2cpp_context context = {.weights = file};
  if (net_invoke(&context, &input, &output, NULL) != (is_own ? ONNX2CPP_OK : ONNX2CPP_BAD_WEIGHTS)) abort();
  free(file);
  return 0;
}
