"""Each layer of the real quantized models, fed what ONNX Runtime feeds it."""

from pathlib import Path

import numpy as np
import pytest

import corpus
from command import Generated, find_folder
from generated import SharedLibrary
from program import HOST_CXX
from quantized_layers import Layers, steps_apart
from test_models import QUANTIZED


@pytest.mark.parametrize("name", QUANTIZED)
def test_each_layer_is_within_one_step(name):
    model = corpus.Model(find_folder("ONNX2CPP_MODELS") / name)
    layers = Layers(model.path)
    layers.write_separated(model.feeds(0), Path("layers.onnx"))
    Generated("layers.onnx", "net", "--emit", "object")
    library = SharedLibrary(Path("net/net.json"), [HOST_CXX])
    assert len(layers.cuts) >= 10
    for seed in range(corpus.DATA_SETS):
        inputs, outputs = layers.reference(model.feeds(seed))
        for actual, (tensor, expected) in zip(library.run(inputs), outputs.items(), strict=True):
            assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), tensor
            if tensor in layers.cuts:
                assert steps_apart(actual, expected) <= 1, tensor
            else:
                np.testing.assert_allclose(actual, expected, rtol=1e-6, err_msg=tensor)
