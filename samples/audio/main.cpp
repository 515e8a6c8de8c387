// Prints when somebody speaks in a WAV file, as it reads the file.
#include <algorithm>
#include <array>
#include <cstdio>
#include <fstream>
#include <iostream>
#include <stdexcept>
#include <string>

#include "vad.h"
#include "wav.h"

namespace {

constexpr uint32_t kSampleRate = 16000;
constexpr size_t kHop = 512;  // New samples in each call. The rest of the input is the end of the last.
constexpr double kHopSeconds = static_cast<double>(kHop) / kSampleRate;
// Speech starts at one probability and ends at a lower one, so that a value near either does not chop it up.
constexpr float kStarts = 0.5f, kEnds = 0.35f;

vad_model model;  // Owns the workspace and the state.

void listen(WavReader& wav, bool prints_frames) {
  if (wav.sample_rate() != kSampleRate)
    throw std::runtime_error("it has " + std::to_string(wav.sample_rate()) + " samples a second, not 16000");
  std::array<float, VAD_INPUT_INPUT_ELEMENTS> window{};
  float* const fresh = window.data() + window.size() - kHop;
  bool is_speech = false;
  double now = 0;
  model.reset();
  for (; const size_t count = wav.read(fresh, kHop); now += kHopSeconds) {
    std::fill(fresh + count, fresh + kHop, 0.0f);
    float speech = 0;
    if (const onnx2cpp_status status = model.run(window.data(), &speech); status != ONNX2CPP_OK)
      throw std::runtime_error(onnx2cpp_status_text(status));
    std::copy(window.begin() + kHop, window.end(), window.begin());

    if (prints_frames) std::printf("%8.3f s  %.5f\n", now, speech);
    if (is_speech != (speech >= (is_speech ? kEnds : kStarts))) {
      is_speech = !is_speech;
      std::printf("%8.3f s  speech %s\n", now, is_speech ? "starts" : "ends");
      std::fflush(stdout);
    }
  }
  if (is_speech) std::printf("%8.3f s  speech ends\n", now);
}

}  // namespace

int main(int argc, char** argv) {
  const bool prints_frames = argc == 3 && std::string(argv[2]) == "--frames";
  if (argc != 2 && !prints_frames) {
    std::fprintf(stderr, "Usage: listen FILE.wav [--frames]\nThe file - is standard input.\n");
    return 2;
  }
  try {
    const bool is_piped = std::string(argv[1]) == "-";
    std::ifstream file;
    if (!is_piped) file.open(argv[1], std::ios::binary);
    if (!file) throw std::runtime_error("cannot open it");
    WavReader wav(is_piped ? std::cin : file);
    listen(wav, prints_frames);
  } catch (const std::runtime_error& error) {
    std::fprintf(stderr, "listen: %s: %s\n", argv[1], error.what());
    return 1;
  }
  return 0;
}
