"""Operators in numpy, following the specification."""

from collections.abc import Sequence

import numpy as np

from traps.builder import (
    Array,
)


def sigmoid(x: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(0.5 * x.astype(np.float64))


def log_softmax(x: Array, axes: tuple[int, ...]) -> Array:
    shifted = x.astype(np.float64) - x.max(axes, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axes, keepdims=True))


def conv2d(x: Array, w: Array, pads: Sequence[int], dilations: Sequence[int] = (1, 1)) -> Array:
    """Convolve with stride 1 and one group; pads are top, left, bottom, right."""
    padded = np.pad(x.astype(np.float64), [(0, 0), (0, 0), pads[0::2], pads[1::2]])
    extent = [(k - 1) * d + 1 for k, d in zip(w.shape[2:], dilations, strict=True)]
    windows = np.lib.stride_tricks.sliding_window_view(padded, extent, axis=(2, 3))
    return np.einsum("nchwij,mcij->nmhw", windows[..., :: dilations[0], :: dilations[1]], w)


def conv_transpose1d(x: Array, w: Array, stride: int, dilation: int = 1, group: int = 1) -> Array:
    """Return a transposed convolution before any padding is cropped off."""
    batch, channels, length = x.shape
    _, outputs_per_group, kernel = w.shape
    span = (length - 1) * stride + 1
    y = np.zeros((batch, group, outputs_per_group, span + (kernel - 1) * dilation))
    for channel, tap in np.ndindex(channels, kernel):
        start = tap * dilation
        product = x[:, None, channel] * w[channel, :, tap, None]
        y[:, channel * group // channels, :, start : start + span : stride] += product
    return y.reshape(batch, group * outputs_per_group, -1)


def lstm(x: Array, w: Array, r: Array, b: Array, h0: Array, c0: Array, lengths: Sequence[int]) -> list[Array]:
    """Return Y, Y_h and Y_c in layout 0; a second direction runs backwards."""
    directions, batch, hidden = h0.shape
    y = np.zeros((len(x), directions, batch, hidden))
    h, c = h0.astype(np.float64), c0.astype(np.float64)
    for d, n in np.ndindex(directions, batch):
        for t in range(lengths[n])[:: -1 if d else 1]:
            gates = w[d] @ x[t, n] + r[d] @ h[d, n] + b[d].reshape(2, -1).sum(0)
            i, o, f, candidate = np.split(gates, 4)
            c[d, n] = sigmoid(f) * c[d, n] + sigmoid(i) * np.tanh(candidate)
            y[t, d, n] = h[d, n] = sigmoid(o) * np.tanh(c[d, n])
    return [y, h, c]
