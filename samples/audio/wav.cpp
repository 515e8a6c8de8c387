#include "wav.h"

#include <stdexcept>
#include <string>

namespace {

std::string read_tag(std::istream& stream) {
  std::string tag(4, ' ');
  stream.read(tag.data(), 4);
  return tag;
}

}  // namespace

WavReader::WavReader(std::istream& stream) : stream_(stream) {
  const bool is_riff = read_tag(stream) == "RIFF";
  stream.ignore(4);
  if (!is_riff || read_tag(stream) != "WAVE") throw std::runtime_error("it is not a WAV file");
  while (stream) {
    const std::string tag = read_tag(stream);
    const uint32_t size = number(4);
    if (stream && tag == "data" && channels_ > 0) {
      samples_left_ = size / 2 / channels_;
      return;
    }
    if (tag == "fmt ") {
      read_format(size);
    } else {
      stream.ignore(size);
    }
    stream.ignore(size % 2);
  }
  throw std::runtime_error("it ends before its samples");
}

void WavReader::read_format(uint32_t size) {
  constexpr uint32_t kPcm = 1, kExtensible = 0xfffe, kFields = 16;
  const uint32_t format = number(2);
  channels_ = number(2);
  sample_rate_ = number(4);
  stream_.ignore(6);
  if (size < kFields || (format != kPcm && format != kExtensible) || number(2) != 16)
    throw std::runtime_error("its samples are not 16-bit PCM");
  stream_.ignore(size - kFields);
}

size_t WavReader::read(float* samples, size_t count) {
  size_t done = 0;
  for (; done < count && samples_left_ > 0; ++done, --samples_left_) {
    float sum = 0;
    for (uint32_t channel = 0; channel < channels_; ++channel) sum += static_cast<int16_t>(number(2));
    if (!stream_) break;
    samples[done] = sum / 32768 / static_cast<float>(channels_);
  }
  return done;
}

uint32_t WavReader::number(int bytes) {
  uint32_t value = 0;
  for (int byte = 0; byte < bytes; ++byte) value |= static_cast<uint32_t>(stream_.get() & 0xff) << (8 * byte);
  return value;
}
