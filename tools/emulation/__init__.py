"""Cross-compiles generated code for Arm, and runs and measures it under QEMU. docs/arm.md is the manual."""

import os

# ONNX Runtime reads this as it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
