"""ONNX's own operators on floats."""

import numpy as np

from operator_cases.registry import case
from traps.builder import Array, Builder, Case, f32, i64


@case(x=0)
def determinants(g: Builder) -> Case:
    """Among them are one that needs a swap at each step, one with a zero column and one of equal rows."""
    x = g.random(5, 7, 7)
    x[0] = np.roll(np.diag(np.arange(1, 8)), 1, axis=0)
    x[1, :, 2] = 0
    x[2, 4] = x[2, 1]
    inputs = [g.input(x), g.input(g.random(2, 3, 1, 1), "tiny"), g.input(g.random(19, 19), "large")]
    return g.case(*(g.op("Det", each) for each in inputs))


@case(x=0, y=1)
def determinant_of_a_product(g: Builder) -> Case:
    return g.case(g.op("Det", g.op("MatMul", g.input(g.random(4, 9)), g.input(g.random(9, 4), "y"))))


@case(rois=0)
def max_roi_pool(g: Builder) -> Case:
    """Regions have corners on halves, leave the image, lie outside it, and are turned inside out."""
    rois = f32(
        [[0, 0, 0, 20, 16], [1, 3, 5, 13, 11], [1, -7, -3, 40, 9], [0, 30, 30, 50, 50], [1, 9, 9, 2, 2]]
    )
    x = g.input(g.random(2, 3, 9, 11, low=-2))
    return g.case(g.op("MaxRoiPool", x, g.input(rois, "rois"), pooled_shape=[3, 4], spatial_scale=0.5))


def parts(z: Array) -> Array:
    return np.stack([z.real, z.imag], axis=-1)


@case(x=1, z=1)
def transforms_of_any_length(g: Builder) -> Case:
    """Expected values come from numpy, which works in float64."""
    x, z = g.random(2, 10, 1), g.random(2, 10, 2)
    real, signal = x[..., 0].astype(np.float64), z[..., 0].astype(np.float64) + 1j * z[..., 1]
    outputs = {
        g.op("DFT", g.input(x), onesided=1): parts(np.fft.rfft(real)),
        g.op("DFT", g.input(z, "z")): parts(np.fft.fft(signal)),
        g.op("DFT", "z", i64(7), inverse=1): parts(np.fft.ifft(signal, 7)),
        g.op("DFT", "z", inverse=1, onesided=1): np.fft.irfft(signal)[..., None],
    }
    return g.case(*outputs, opset=20, expected=list(outputs.values()))


@case(x=0)
def frames_too_long_for_a_table(g: Builder) -> Case:
    """Expected values come from numpy, which works in float64."""
    x, window = g.random(2, 4500, 1) / 16, g.random(4099)
    frames = np.lib.stride_tricks.sliding_window_view(x[..., 0].astype(np.float64), 4099, axis=1)[:, ::200]
    return g.case(g.op("STFT", g.input(x), i64(200), window), expected=[parts(np.fft.rfft(frames * window))])
