"""The web page and the audio sample, built as their READMEs say."""

import io
import struct
import subprocess
import wave
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from browser import ask_page
from command import ONNX2CPP, ROOT, execute, find_folder, find_program

# Strokes on a grid of 10 by 10.
DIGITS = {
    0: [[(5, 1), (3, 2), (2, 5), (3, 8), (5, 9), (7, 8), (8, 5), (7, 2), (5, 1)]],
    1: [[(5, 1), (5, 9)]],
    2: [[(2, 3), (4, 1), (6, 1), (7, 3), (6, 5), (2, 9), (8, 9)]],
    4: [[(3, 1), (2, 5), (8, 5)], [(7, 1), (6, 9)]],
    7: [[(2, 1), (8, 1), (4, 9)]],
}

DRAW = """await started;
const {x, y} = find("#paper").getBoundingClientRect();
const answers = [];
for (const [size, corner] of [[28, 0], [9, 170]]) {
  for (const strokes of %s) {
    for (const stroke of strokes) {
      [...stroke, stroke.at(-1)].forEach(([across, down], i) => {
        const type = i === 0 ? "pointerdown" : i < stroke.length ? "pointermove" : "pointerup";
        const place = {clientX: x + corner + size * across, clientY: y + corner + size * down};
        find("#paper").dispatchEvent(new PointerEvent(type, {bubbles: true, ...place}));
      });
    }
    answers.push([find("#prediction").value, Math.max(...all("meter").map((meter) => meter.value)) > 0.8]);
    click(find("#clear"));
  }
}
return [answers, find("#prediction").value];"""


def test_drawn_digits_are_named_at_any_size():
    tools = f"ONNX2CPP={ONNX2CPP}", f"CLANG={find_program('clang-22', 'clang')}"
    execute(find_program("make"), "-C", ROOT / "samples/web", f"OUT={Path.cwd()}/site", *tools)
    drawings = [[[list(point) for point in stroke] for stroke in strokes] for strokes in DIGITS.values()]
    answers, cleared = ask_page("site/index.html", DRAW % drawings)
    assert answers == 2 * [[str(digit), True] for digit in DIGITS]
    assert cleared == ""


RATE, HOP, CONTEXT = 16000, 512, 64


@pytest.fixture(scope="module")
def model():
    return find_folder("ONNX2CPP_MODELS") / "silero_vad/model.onnx"


@pytest.fixture(scope="module")
def listen(model, tmp_path_factory):
    folder, cmake = tmp_path_factory.mktemp("listen"), find_program("cmake")
    options = f"-DMODEL={model}", f"-Donnx2cpp_DIR={ROOT}/cmake", f"-DONNX2CPP_EXECUTABLE={ONNX2CPP}"
    execute(cmake, "-S", ROOT / "samples/audio", "-B", folder, *options)
    execute(cmake, "--build", folder)
    return folder / "listen"


def vowels():
    """Half a second of quiet on each side of a second of harmonics, whose pitch and formants glide."""
    time = np.arange(RATE) / RATE
    pitch = 140 - 35 * time + 12 * np.sin(2 * np.pi * 3 * time)
    harmonics = np.arange(1, 36)[:, None]
    formants = 550 + 220 * np.sin(2 * np.pi * 2.5 * time), 1500 + 500 * np.cos(2 * np.pi * 1.7 * time), 2600
    gains = sum(1 / (1 + ((harmonics * pitch - formant) / 90) ** 2) for formant in formants) / harmonics
    voice = (gains * np.sin(2 * np.pi * harmonics * np.cumsum(pitch) / RATE)).sum(axis=0)
    signal = np.pad(voice / np.abs(voice).max() * np.sin(np.pi * time) ** 0.5, RATE // 2)
    return (16000 * signal + np.random.default_rng(0).normal(0, 10, signal.size)).astype(np.int16)


def wav_of(samples, rate=RATE, width=2):
    with wave.open(data := io.BytesIO(), "wb") as file:
        file.setparams((1 if samples.ndim == 1 else samples.shape[1], width, rate, 0, "NONE", ""))
        file.writeframes(samples.tobytes())
    return data.getvalue()


def streamed_by_onnxruntime(model, samples):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session, state = onnxruntime.InferenceSession(model, options), np.zeros((2, 1, 128), np.float32)
    padded = np.pad(samples.astype(np.float32) / 32768, (CONTEXT, -samples.size % HOP))
    for start in range(0, samples.size, HOP):
        feeds = {"input": padded[None, start : start + CONTEXT + HOP], "state": state, "sr": np.array(RATE)}
        speech, state = session.run(None, feeds)
        yield speech.item()


def test_a_stream_is_as_onnxruntimes(model, listen):
    Path("voice.wav").write_bytes(wav_of(vowels()))
    lines = [line.split() for line in execute(listen, "voice.wav", "--frames").stdout.splitlines()]
    frames = [float(line[2]) for line in lines if len(line) == 3]
    np.testing.assert_allclose(frames, list(streamed_by_onnxruntime(model, vowels())), atol=1e-4)
    events = [(float(line[0]), line[3]) for line in lines if len(line) == 4]
    assert (events[0][1], events[-1][1]) == ("starts", "ends")
    assert 0.45 < events[0][0] < events[-1][0] < 1.7


def test_stereo_from_a_pipe_with_another_chunk(listen):
    mono, stereo = wav_of(vowels()), wav_of(np.stack([vowels() - 99, vowels() + 99], axis=1))
    stereo = stereo[:36] + b"LIST" + struct.pack("<I", 3) + b"abc\0data\xff\xff\xff\xff" + stereo[44:]
    printed = [
        subprocess.run([listen, "-", "--frames"], input=data, capture_output=True, check=True).stdout
        for data in (mono, stereo)
    ]
    assert b"speech starts" in printed[0]
    assert printed[1] == printed[0]


def test_files_that_it_cannot_take(listen):
    silence = np.zeros(100, np.int16)
    for data, reason in [
        (b"", "not a WAV file"),
        (wav_of(silence)[:40], "ends before its samples"),
        (wav_of(silence, rate=44100), "44100 samples a second"),
        (wav_of(silence, width=1), "not 16-bit PCM"),
    ]:
        Path("bad.wav").write_bytes(data)
        assert reason in execute(listen, "bad.wav", status=1).stderr
    assert "cannot open" in execute(listen, "missing.wav", status=1).stderr
