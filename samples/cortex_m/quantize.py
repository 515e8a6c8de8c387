"""Makes model_int8.onnx of the digit classifier, calibrated on its ten images. Usage: quantize.py ONNX2CPP"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
DIGITS = HERE.parent / "digits"
SIDE = 28

with tempfile.TemporaryDirectory() as folder:
    for file in DIGITS.glob("images/*.pgm"):
        pixels = np.fromfile(file, np.uint8)[-SIDE * SIDE :].reshape(1, 1, SIDE, SIDE)
        np.save(Path(folder, file.stem), pixels.astype(np.float32) / 255)
    options = ["--calibration", folder, "-o", str(HERE / "model_int8.onnx")]
    subprocess.run([sys.argv[1], "quantize", DIGITS / "model.onnx", *options], check=True)
