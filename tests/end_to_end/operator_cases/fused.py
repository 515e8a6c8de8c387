"""What ONNX Runtime's optimiser makes of several operators."""

import numpy as np

from operator_cases.registry import MICROSOFT, case
from traps.builder import Builder, Case, f32, i8, i32, u8


@case(x=0)
def gelus(g: Builder) -> Case:
    x, bias = g.input(g.random(5, 19, low=-6, high=6)), g.random(19)
    return g.case(
        *(g.op(name, x, domain=MICROSOFT) for name in ("Gelu", "FastGelu", "QuickGelu")),
        *(g.op(name, x, bias, domain=MICROSOFT) for name in ("BiasGelu", "FastGelu")),
        g.op("QuickGelu", x, alpha=1.0, domain=MICROSOFT),
    )


@case(x=0)
def fused_products(g: Builder) -> Case:
    x, stack = g.input(g.random(5, 6)), g.input(g.random(4, 2, 3, 6), "stack")
    image = g.input(g.random(1, 2, 5, 5), "image")
    leaky = {"activation": "LeakyRelu", "activation_alpha": 0.3}
    hard = {"activation": "HardSigmoid", "activation_alpha": 0.4, "activation_beta": 0.3}
    clip = {"activation": "Clip", "activation_params": [-0.5, 1.0]}
    return g.case(
        g.op("FusedGemm", x, g.random(7, 6), g.random(7), transB=1, beta=0.5, **leaky, domain=MICROSOFT),
        g.op("FusedGemm", x, g.random(6, 7), alpha=2.0, **hard, domain=MICROSOFT),
        g.op("FusedMatMul", x, stack, transB=1, alpha=0.5, domain=MICROSOFT),
        g.op("FusedMatMul", stack, g.random(2, 3, 6, 5), transBatchA=1, domain=MICROSOFT),
        g.op(
            "FusedMatMul",
            stack,
            g.random(4, 2, 3, 5),
            transA=1,
            transBatchA=1,
            transBatchB=1,
            domain=MICROSOFT,
        ),
        g.op(
            "FusedConv",
            image,
            g.random(3, 2, 3, 3),
            g.random(3),
            g.random(1, 3, 3, 3),
            **clip,
            domain=MICROSOFT,
        ),
    )


@case(x=1, skip=1)
def skip_normalizations(g: Builder) -> Case:
    x, skip = g.input(g.random(2, 5, 24, high=3)), g.input(g.random(1, 5, 24), "skip")
    scale, shift, bias = (g.const(g.random(24)) for _ in range(3))
    full, simple = "SkipLayerNormalization", "SkipSimplifiedLayerNormalization"
    return g.case(
        *g.multi(full, x, skip, scale, shift, bias, outs=["y", "", "", "sum"], epsilon=0.1, domain=MICROSOFT),
        g.op(full, x, x, scale, epsilon=1e-5, domain=MICROSOFT),
        *g.multi(simple, x, skip, scale, bias, outs=["z", "", "", "total"], epsilon=0.1, domain=MICROSOFT),
    )


@case(x=0)
def simplified_normalization(g: Builder) -> Case:
    x = g.input(g.random(3, 5, 8, high=3))
    result = g.case(
        *g.multi(
            "SimplifiedLayerNormalization", x, g.random(5, 8), outs=["y", "inverse"], axis=1, epsilon=0.1
        ),
        g.op("SimplifiedLayerNormalization", x, g.random(8)),
    )
    result.conforming = False
    return result


@case(ids=1, segments=1, mask=1, positions=1)
def embed_normalization(g: Builder) -> Case:
    ids = g.input(g.integers(2, 5, low=0, high=29, dtype=np.int32), "ids")
    segments = g.input(g.integers(2, 5, low=0, high=1, dtype=np.int32), "segments")
    mask = g.input(i32([[1, 1, 1, 0, 0], [1] * 5]), "mask")
    positions = g.input(i32([[7, 0, 2, 2, 5]]), "positions")
    words, places, kinds = g.const(g.random(30, 16)), g.const(g.random(8, 16)), g.random(2, 16)
    affine, name = (g.const(g.random(16)), g.const(g.random(16))), "EmbedLayerNormalization"
    operands = ids, segments, words, places, kinds, *affine, mask
    return g.case(
        *g.multi(name, *operands, outs=["y", "lengths", "sum"], epsilon=0.1, domain=MICROSOFT),
        *g.multi(
            name, ids, "", words, places, "", *affine, "", positions, outs=["z", "zeros"], domain=MICROSOFT
        ),
    )


@case(x=1, keys=1, pairs=1, offsets=2)
def attention_masks(g: Builder) -> Case:
    x, w, bias = g.input(g.random(2, 5, 12)), g.const(g.random(12, 24)), g.const(g.random(24))
    masks = {
        "ends": i32([3, 5]),
        "ends_and_starts": i32([4, 5, 1, 2]),
        "keys": i32([[1, 1, 0, 1, 0], [0, 1, 1, 1, 1]]),
        "pairs": (g.random(2, 5, 5) + np.eye(5) > 0).astype(np.int32),
    }
    common = {"num_heads": 2, "domain": MICROSOFT}
    offsets = g.input(g.random(1, 2, 5, 5), "offsets")
    return g.case(
        *(g.op("Attention", x, w, bias, g.input(mask, name), **common) for name, mask in masks.items()),
        g.op("Attention", x, w, bias, "keys", mask_filter_value=-1.0, scale=0.2, **common),
        g.op("Attention", x, w, bias, "", "", offsets, qkv_hidden_sizes=[6, 6, 12], **common),
        g.op("Attention", x, w, bias, "ends", unidirectional=1, **common),
    )


@case(past=3)
def attention_with_past(g: Builder) -> Case:
    x, past = g.input(g.random(2, 3, 12)), g.input(g.random(2, 2, 3, 5, 4), "past")
    q = g.input(g.integers(2, 3, 12, low=0, high=255, dtype=np.uint8), "q")
    w = g.integers(12, 36, low=-63, high=63, dtype=np.int8)
    common = {"num_heads": 3, "unidirectional": 1, "domain": MICROSOFT}
    quantized = q, w, g.random(36), f32(0.01), g.random(36, low=0.01, high=0.02), "", u8(120), i8([1] * 36)
    return g.case(
        *g.multi("Attention", x, g.random(12, 36), g.random(36), "", past, outs=["y", "present"], **common),
        *g.multi("QAttention", *quantized, past, outs=["z", "kept"], **common),
    )


@case(key=1, value=1, mask=1)
def multi_head_attention(g: Builder) -> Case:
    query = g.input(g.random(2, 3, 8), "query")
    key, value = g.input(g.random(2, 5, 8), "key"), g.input(g.random(2, 5, 8), "value")
    mask = g.input(i32([[1, 1, 0, 1, 0], [1] * 5]), "mask")
    past = g.input(g.random(2, 2, 4, 4), "past_key"), g.input(g.random(2, 2, 4, 4), "past_value")
    name, common = "MultiHeadAttention", {"num_heads": 2, "domain": MICROSOFT}
    outs = ["y", "keys", "values"]
    return g.case(
        g.op(name, query, key, value, g.random(24), mask, **common),
        g.op(name, query, *past, g.random(24), "", g.random(2, 2, 3, 4), **common),
        *g.multi(name, query, query, query, "", "", "", *past, outs=outs, unidirectional=1, **common),
    )
