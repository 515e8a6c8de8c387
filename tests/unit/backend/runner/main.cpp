// Calls the model "subject" on the file argv[1], and lets it change the file argv[2]. Exits with its status.
// Any further argument gives it a parallel_for hook.
#include <fcntl.h>
#include <unistd.h>

#include "guarded_bytes.h"
#include "subject.h"
#include "test_context.h"

namespace {

void* map_file(const char* path, size_t& size) {
  const int file = open(path, O_RDWR);
  size = static_cast<size_t>(lseek(file, 0, SEEK_END));
  void* bytes = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (bytes == MAP_FAILED) std::abort();
  return bytes;
}

}  // namespace

int main(int argc, char** argv) {
  size_t size = 0;
  const void* bytes = map_file(argv[1], size);
  const GuardedBytes guarded(bytes, size);
  const void* input = guarded.data();
  void* output = map_file(argv[2], size);
  onnx2cpp_context context = {};
  if (argc > 3) add_hook(context);
  return subject_invoke(&context, &input, &output, nullptr);
}
