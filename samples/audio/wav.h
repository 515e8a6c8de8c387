#pragma once

#include <cstddef>
#include <cstdint>
#include <istream>

/// Reads 16-bit PCM from a WAV file or a pipe, a little at a time.
class WavReader {
 public:
  /// Throws std::runtime_error if the stream holds anything else.
  explicit WavReader(std::istream& stream);

  uint32_t sample_rate() const { return sample_rate_; }
  /// Gives up to `count` samples in [-1, 1), each the mean of the channels, and returns how many.
  size_t read(float* samples, size_t count);

 private:
  uint32_t number(int bytes);
  void read_format(uint32_t size);

  std::istream& stream_;
  uint32_t channels_ = 0;
  uint32_t sample_rate_ = 0;
  uint32_t samples_left_ = 0;
};
