"""Weights that are stored in fewer bits stay that small, and give the right results."""

import numpy as np
import onnx
import pytest

from command import Generated
from net import Net
from program import Program
from test_models import generate, load


def error_of(generated, inputs, expected):
    """As a share of the largest expected magnitude."""
    outputs = Program([generated], "program").run(generated, inputs)
    return max(np.abs(a - b).max() / np.abs(b).max() for a, b in zip(outputs, expected, strict=True))


@pytest.mark.parametrize(("weight_type", "bytes_each", "error"), [("float16", 2, 2e-3), ("int8", 1, 5e-2)])
@pytest.mark.parametrize("name", ["mlperf_ad_f32", "mlperf_resnet8_f32"])
def test_weight_type(name, weight_type, bytes_each, error):
    model = load(name)
    generated, feeds = generate(model, "--weight-type", weight_type), model.feeds(0)
    weights = sum(np.prod(tensor.dims) for tensor in model.proto.graph.initializer)
    # Biases and scales stay float32.
    assert generated.manifest["weight_bytes"] < 1.1 * bytes_each * weights
    assert error_of(generated, list(feeds.values()), model.expected(feeds)) < error


@pytest.mark.parametrize("emit", ["cpp", "object"])
@pytest.mark.parametrize("bits", [4, 8])
def test_mat_mul_n_bits(bits, emit):
    net, depth, columns, block = Net(), 512, 384, 32
    x = net.input(net.normal(5, depth))
    codes = net.rng.integers(0, 256, (columns, depth // block, block * bits // 8), np.uint8)
    scales = net.normal(columns, depth // block)
    zero_points = net.rng.integers(0, 256, (columns, depth // block * bits // 8), np.uint8)
    shape = {"K": depth, "N": columns, "bits": bits, "block_size": block}
    y = net("com.microsoft::MatMulNBits", x, codes, scales, zero_points, **shape)
    onnx.save(net.model([y]), "net.onnx")
    generated = Generated("net.onnx", "net", "--emit", emit)
    # Each block has a scale of four bytes and a zero point of two.
    assert generated.manifest["weight_bytes"] <= codes.size + 6 * scales.size + 256
    assert error_of(generated, [x.value], [y.value]) < 1e-5
