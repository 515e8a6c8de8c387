"""Quantised patterns. Ratios between scales have odd denominators, so no value lands on a half."""

import numpy as np

from traps.builder import Builder, Case, f32, i8, i32, i64, trap, u8


@trap
def relu_and_clip_before_quantize(g: Builder) -> Case:
    """Relu and Clip are not redundant when the quantised range is wider than theirs."""
    x = g.input(g.near_grid(4, 16, scale=0.1, steps=160))
    rectified = g.fake_quantize(g.op("Relu", x), 0.1, i8(0))
    clipped = g.fake_quantize(g.op("Clip", x, f32(0), f32(6)), 0.1, u8(20))
    return g.case(rectified, clipped, g.op("QuantizeLinear", x, f32(0.1), i8(-5)), opset=21)


@trap
def per_axis_dequantize_then_transpose(g: Builder) -> Case:
    """Per-axis scales and zero points follow their axis through a Transpose."""
    x = g.input(g.integers(3, 3, 3, low=-100, high=100, dtype=np.int8))
    scales, zero_points = f32([0.01, 0.05, 0.2]), i8([-7, 0, 11])
    moved = g.op("Transpose", x, perm=[1, 2, 0])
    real = g.op("DequantizeLinear", moved, scales, zero_points, axis=-2)
    w = g.integers(3, 3, low=-100, high=100, dtype=np.int8)
    weights = g.op("Transpose", g.op("DequantizeLinear", w, scales / 8, zero_points, axis=0))
    product = g.op("MatMul", g.input(g.random(2, 3), "rows"), weights)
    return g.case(g.op("Transpose", real, perm=[2, 0, 1]), product, opset=21)


@trap
def requantize_around_maxpool(g: Builder) -> Case:
    """The quantisation around MaxPool and Reshape cannot be dropped when its parameters change."""
    x = g.input(g.integers(1, 2, 4, 6, low=0, high=255, dtype=np.uint8))
    real = g.op("DequantizeLinear", x, f32(0.05), u8(128))
    pooled = g.op("MaxPool", real, kernel_shape=[2, 2], strides=[2, 2])
    flat = g.op("Reshape", g.fake_quantize(pooled, 0.15, u8(90)), i64([2, 6]))
    return g.case(g.op("QuantizeLinear", flat, f32(0.15), u8(40)), opset=21)


@trap
def quantized_conv_pads_with_zero_point(g: Builder) -> Case:
    """QLinearConv and ConvInteger pad with the input zero point, not with the integer zero."""
    x = g.input(g.integers(1, 2, 4, 5, low=40, high=160, dtype=np.uint8))
    w = g.const(g.integers(3, 2, 3, 3, low=100, high=140, dtype=np.uint8))
    x_zero, w_zero = g.const(u8(100)), g.const(u8(120))
    w_scales = f32([0.01, 0.02, 0.03])
    operands = (x, f32(0.1), x_zero, w, w_scales, w_zero, f32(0.101), u8(128), i32([90, -400, 7]))
    return g.case(
        g.op("QLinearConv", *operands, pads=[1] * 4),
        g.op("ConvInteger", x, w, x_zero, w_zero, pads=[1] * 4),
    )
