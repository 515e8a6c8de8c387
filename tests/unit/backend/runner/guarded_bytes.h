#pragma once

// NOLINTBEGIN(modernize-deprecated-headers): some systems here have no C++ library.
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
// NOLINTEND(modernize-deprecated-headers)

/// A copy of some bytes that ends where an unreadable page starts, so that reading past it crashes.
class GuardedBytes {
 public:
  GuardedBytes(const void* bytes, size_t size) : mapped_((size / kLargestPage + 2) * kLargestPage) {
    void* pages = mmap(nullptr, mapped_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) abort();
    start_ = static_cast<char*>(pages);
    char* guard = start_ + mapped_ - kLargestPage;
    if (mprotect(guard, kLargestPage, PROT_NONE) != 0) abort();
    data_ = memcpy(guard - size, bytes, size);
  }
  ~GuardedBytes() { munmap(start_, mapped_); }
  GuardedBytes(const GuardedBytes&) = delete;
  GuardedBytes& operator=(const GuardedBytes&) = delete;

  const void* data() const { return data_; }

 private:
  static constexpr size_t kLargestPage = 65536;
  size_t mapped_;
  char* start_;
  void* data_;
};
