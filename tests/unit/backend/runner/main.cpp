// Calls the model "subject" on the file argv[1], and lets it change the file argv[2]. Exits with its status.
// Any further argument gives it a parallel_for hook.
#include <cstdio>

#include "guarded_bytes.h"
#include "subject.h"
#include "test_context.h"

namespace {

void* read_file(const char* path, size_t& size) {
  FILE* file = std::fopen(path, "rb");
  if (file == nullptr || std::fseek(file, 0, SEEK_END) != 0) std::abort();
  size = static_cast<size_t>(std::ftell(file));
  void* bytes = std::malloc(size);
  if (std::fseek(file, 0, SEEK_SET) != 0 || std::fread(bytes, 1, size, file) != size) std::abort();
  std::fclose(file);
  return bytes;
}

void write_file(const char* path, const void* bytes, size_t size) {
  FILE* file = std::fopen(path, "wb");
  if (file == nullptr || std::fwrite(bytes, 1, size, file) != size || std::fclose(file) != 0) std::abort();
}

}  // namespace

int main(int argc, char** argv) {
  size_t size = 0;
  void* bytes = read_file(argv[1], size);
  const GuardedBytes guarded(bytes, size);
  std::free(bytes);
  const void* input = guarded.data();
  void* output = read_file(argv[2], size);
  onnx2cpp_context context = {};
  if (argc > 3) add_hook(context);
  const onnx2cpp_status status = subject_invoke(&context, &input, &output, nullptr);
  write_file(argv[2], output, size);
  std::free(output);
  return status;
}
