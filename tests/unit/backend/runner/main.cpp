// Calls the model "subject" on the file argv[1], and lets it change the file argv[2]. Exits with its status.
// Any further argument gives it a parallel_for hook.
#include <stdio.h>  // NOLINT(modernize-deprecated-headers): some systems here have no C++ library.

#include "guarded_bytes.h"
#include "subject.h"
#include "test_context.h"

namespace {

void* read_file(const char* path, size_t& size) {
  FILE* file = fopen(path, "rb");
  if (file == nullptr || fseek(file, 0, SEEK_END) != 0) abort();
  size = static_cast<size_t>(ftell(file));
  void* bytes = malloc(size);
  if (fseek(file, 0, SEEK_SET) != 0 || fread(bytes, 1, size, file) != size) abort();
  fclose(file);
  return bytes;
}

void write_file(const char* path, const void* bytes, size_t size) {
  FILE* file = fopen(path, "wb");
  if (file == nullptr || fwrite(bytes, 1, size, file) != size || fclose(file) != 0) abort();
}

}  // namespace

int main(int argc, char** argv) {
  size_t size = 0;
  void* bytes = read_file(argv[1], size);
  const GuardedBytes guarded(bytes, size);
  free(bytes);
  const void* input = guarded.data();
  void* output = read_file(argv[2], size);
  onnx2cpp_context context = {};
  if (argc > 3) add_hook(context);
  const onnx2cpp_status status = subject_invoke(&context, &input, &output, nullptr);
  write_file(argv[2], output, size);
  free(output);
  return status;
}
