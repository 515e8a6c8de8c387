"""Checks generated code against ONNX Runtime on models from Hugging Face."""

import os

# These are read as their packages are imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
