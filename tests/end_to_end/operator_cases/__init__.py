"""Operators on cases that ONNX's own tests lack, with ONNX Runtime's outputs."""

from operator_cases import floats, fused, quantized  # noqa: F401
