"""Quantized operators. Signed weights have 7 bits, since ONNX Runtime saturates on some CPUs otherwise."""

import numpy as np
from numpy.typing import DTypeLike
from onnx import TensorProto

from operator_cases.registry import MICROSOFT, case
from traps.builder import Array, Builder, Case, f32, i8, i32, u8


def any_of(g: Builder, dtype: DTypeLike, *shape: int) -> Array:
    limits = np.iinfo(np.dtype(dtype))
    return g.integers(*shape, low=limits.min, high=limits.max, dtype=dtype)


def weights(g: Builder, *shape: int) -> Array:
    return g.integers(*shape, low=-63, high=63, dtype=np.int8)


def scales(g: Builder, *shape: int) -> Array:
    return g.random(*shape, low=0.01, high=0.03)


@case(x=0)
def quantize_to_each_type(g: Builder) -> Case:
    """Per tensor, per axis, and in blocks of which the last is short."""
    x, outputs = g.input(g.random(5, 10, 3, low=-4, high=4)), []
    layouts = [((), {}), ((3,), {"axis": -1}), ((5, 3, 3), {"axis": 1, "block_size": 4})]
    for dtype, step in (
        ("uint8", 1),
        ("int8", 1),
        ("uint16", 0.005),
        ("int16", 0.005),
        ("int4", 20),
        ("uint4", 20),
    ):
        for shape, layout in layouts:
            parameters = (
                g.const(f32(scales(g, *shape) * step)),
                g.const(g.integers(*shape, low=0, high=7, dtype=dtype)),
            )
            quantized = g.op("QuantizeLinear", x, *parameters, **layout)
            outputs.append(g.op("DequantizeLinear", quantized, *parameters, **layout))
    return g.case(*outputs, opset=21)


@case(x=1)
def quantize_ties_and_extremes(g: Builder) -> Case:
    x = g.input(f32([[-np.inf, -1e20, -2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 126.5, 3e9, np.inf]]))
    signed = g.op("QuantizeLinear", x, f32(1), i8(1))
    return g.case(
        signed,
        g.op("QuantizeLinear", x, f32([1])),
        g.op("QuantizeLinear", x, f32(1), output_dtype=TensorProto.INT16),
        g.op("QuantizeLinear", x, f32(0.5), np.array(9, np.uint16), domain=MICROSOFT),
        g.op("DequantizeLinear", signed, f32(0.5), i8(9), domain=MICROSOFT),
        g.op("DequantizeLinear", signed, np.array(0.25, np.float16)),
        g.op("DequantizeLinear", g.input(i32([-(2**31), 77]), "bias"), f32([0.5, 3]), axis=0),
        opset=21,
    )


@case(x=1)
def blocks_along_a_free_axis(g: Builder) -> Case:
    x, scale = g.input(any_of(g, np.int8, 2, 11)), g.input(scales(g, 2, 3), "scale")
    return g.case(g.op("DequantizeLinear", x, scale, block_size=4), opset=21)


@case(x=0)
def dynamic_quantize(g: Builder) -> Case:
    inputs = [g.input(g.random(7, 9, low=-1, high=3)), g.input(f32([0, 0]), "zeros")]
    outputs = [
        g.multi("DynamicQuantizeLinear", x, outs=[f"{x}_y", f"{x}_scale", f"{x}_zero"]) for x in inputs
    ]
    return g.case(*outputs[0], *outputs[1])


@case(x=2)
def convolutions(g: Builder) -> Case:
    x, signed = g.input(any_of(g, np.uint8, 2, 6, 9, 8)), g.input(any_of(g, np.int8, 1, 7, 5, 6), "signed")
    grouped = {"group": 2, "strides": [2, 1], "dilations": [1, 2], "pads": [2, 1, 0, 3]}
    bias = g.integers(6, low=-3000, high=3000, dtype=np.int32)

    def conv(data: str, zero: Array, w: Array, w_zero: Array, **attributes: object) -> str:
        operands = (data, f32(0.031), zero, w, scales(g, 6), w_zero, f32(0.0707), zero, bias)
        return g.op("QLinearConv", *operands, **attributes)

    return g.case(
        conv(x, u8(131), any_of(g, np.uint8, 6, 3, 3, 2), u8(120), **grouped),
        conv(x, u8(90), weights(g, 6, 1, 3, 3), i8([0] * 6), group=6, auto_pad="SAME_UPPER"),
        conv(signed, i8(-9), weights(g, 6, 6, 3, 3), i8(0), pads=[1] * 4, channels_last=1, domain=MICROSOFT),
        g.op("ConvInteger", x, any_of(g, np.uint8, 4, 3, 2, 2), u8(200), u8(3), **grouped),
        g.op("ConvInteger", x, any_of(g, np.uint8, 5, 6, 1, 1)),
    )


@case(x=1)
def integer_products(g: Builder) -> Case:
    """The sums of the last pass 2^24, where float32 would round them."""
    x, w = g.input(any_of(g, np.uint8, 2, 5, 33)), weights(g, 33, 7)
    long = g.input(g.integers(2, 1001, low=250, high=255, dtype=np.uint8), "long")
    return g.case(
        g.op("QLinearMatMul", x, f32(0.031), u8(120), w, scales(g, 7), weights(g, 7) // 8, f32(0.31), u8(99)),
        g.op("MatMulInteger", x, w, u8(17), weights(g, 7)),
        g.op("MatMulInteger", x, any_of(g, np.uint8, 2, 33, 4), "", any_of(g, np.uint8, 2, 1, 4)),
        g.op("MatMulInteger", long, g.integers(1001, 3, low=250, high=255, dtype=np.uint8)),
    )


@case(x=0)
def qgemm(g: Builder) -> Case:
    a = g.input(any_of(g, np.uint8, 5, 20)), g.const(f32(0.031)), g.const(u8(120))
    bias = g.integers(6, low=-3000, high=3000, dtype=np.int32)
    by_column = weights(g, 6, 20), scales(g, 6), i8([0] * 6)
    turned = g.input(any_of(g, np.uint8, 20, 3), "turned"), *a[1:]
    return g.case(
        g.op("QGemm", *a, *by_column, bias, f32(0.21), u8(99), transB=1, alpha=0.7, domain=MICROSOFT),
        g.op("QGemm", *turned, any_of(g, np.uint8, 20, 6), f32(0.02), u8(9), transA=1, domain=MICROSOFT),
    )


@case(x=1, q=1)
def products_to_float(g: Builder) -> Case:
    x, q = g.input(g.random(2, 5, 24, high=2)), g.input(any_of(g, np.uint8, 2, 5, 24), "q")
    w, w_scales, w_zeros, bias = weights(g, 24, 7), scales(g, 7), weights(g, 7) // 8, g.random(7)
    return g.case(
        g.op("DynamicQuantizeMatMul", x, w, w_scales, w_zeros, bias, domain=MICROSOFT),
        g.op("DynamicQuantizeMatMul", x, w, f32([0.02]), domain=MICROSOFT),
        g.op("MatMulIntegerToFloat", q, w, f32(0.03), w_scales, u8(111), w_zeros, bias, domain=MICROSOFT),
        g.op("MatMulIntegerToFloat", q, w, f32([0.03]), f32([0.02]), domain=MICROSOFT),
    )


@case(x=1)
def matmul_n_bits(g: Builder) -> Case:
    """The last of the three blocks is short, and packed zero points leave room in their last byte."""
    x = g.input(g.random(2, 3, 40))

    def product(bits: int, *rest: Array | str) -> str:
        operands = any_of(g, np.uint8, 12, 3, 2 * bits), scales(g, 12, 3), *rest
        return g.op("MatMulNBits", x, *operands, K=40, N=12, bits=bits, block_size=16, domain=MICROSOFT)

    return g.case(
        *(product(bits) for bits in (2, 4, 8)),
        *(product(bits, any_of(g, np.uint8, 12, -(-3 * bits // 8)), "", g.random(12)) for bits in (2, 4, 8)),
        product(4, g.random(12, 3, low=6, high=9)),
        # Given both g_idx and packed zero points, ONNX Runtime departs from its own formula.
        product(4, "", g.integers(40, low=0, high=2, dtype=np.int32)),
    )


def qlinear_family(g: Builder, dtype: DTypeLike) -> Case:
    least = np.iinfo(np.dtype(dtype)).min

    def of(scale: float, zero_point: int) -> tuple[Array, Array]:
        return f32(scale), np.array(least + zero_point, dtype)

    def op(name: str, *operands: Array | str, **attributes: object) -> str:
        return g.op(f"QLinear{name}", *operands, domain=MICROSOFT, **attributes)

    x = g.input(any_of(g, dtype, 2, 3, 5, 6)), *of(0.0313, 120)
    row = g.input(any_of(g, dtype, 3, 1, 6), "row"), *of(0.0171, 77)
    other = g.input(any_of(g, dtype, 2, 3, 5, 6), "other"), *of(0.0171, 77)
    y, window = of(0.0297, 131), {"kernel_shape": [3, 2], "strides": [2, 1], "pads": [1, 0, 1, 1]}
    return g.case(
        op("Add", *x, *row, *y),
        op("Mul", *row, *x, *y),
        op("Sigmoid", *x, *of(1 / 256, 0)),
        op("LeakyRelu", *x, *y, alpha=0.2),
        op("LeakyRelu", *x[:2], "", y[0], ""),
        op("AveragePool", *x, *y, **window),
        op("AveragePool", *x, *y, **window, channels_last=1, count_include_pad=1),
        op("GlobalAveragePool", *x, *y),
        op("GlobalAveragePool", *x, *y, channels_last=1),
        op("Concat", *y, *x, *other, other[0], *y, axis=-2),
        op("Softmax", *x, *of(1 / 256, 0), opset=13, axis=1),
        op("Softmax", *x, *of(1 / 256, 0), opset=11, axis=2),
        op("Softmax", *x, *of(1 / 256, 0), opset=11),
        op("Where", g.input(g.random(5, 6) > 0, "condition"), *x, *other, *y),
    )


@case(x=0, other=0)
def qlinear_unsigned(g: Builder) -> Case:
    return qlinear_family(g, np.uint8)


@case(x=2, other=2, condition=0)
def qlinear_signed(g: Builder) -> Case:
    return qlinear_family(g, np.int8)
