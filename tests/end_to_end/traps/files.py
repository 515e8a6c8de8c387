"""Forms that a model file can take."""

import numpy as np
from onnx import TensorProto, helper

from traps.builder import LOCAL_DOMAIN, Builder, Case, f32, i8, i64, info, move_to_side_file, refer, trap, u8


@trap
def initializers_listed_as_inputs(g: Builder) -> Case:
    """Weights and a target shape are listed as inputs, ahead of the only real one."""
    conv = g.op("Conv", g.input(g.random(1, 2, 4, 4)), g.random(3, 2, 3, 3), g.random(3))
    case = g.case(g.op("Reshape", conv, i64([0, -1])), opset=8)
    case.model.graph.input.reverse()
    return case


@trap
def outputs_without_computation(g: Builder) -> Case:
    """An input is unused, another and an initializer are outputs, and two outputs are equal."""
    g.input(g.random(5), "unused")
    x, table = g.input(g.random(2, 3)), g.const(g.random(3), "table")
    g.const(g.random(4), "unused_weight")
    y = g.op("Add", x, table)
    return g.case(x, table, y, g.op("Identity", y), g.op("Shape", x))


@trap
def external_data_at_offsets(g: Builder) -> Case:
    """Initializers share one side file, out of order and at unaligned offsets."""
    w, b = g.const(g.random(4, 6), "w"), g.const(g.random(6), "b")
    case = g.case(g.op("Mul", g.op("Gemm", g.input(g.random(2, 4)), w, b), g.random(6)))
    move_to_side_file(case, b, "weights.bin", gap=0)
    move_to_side_file(case, w, "weights.bin", gap=5)
    return case


@trap
def typed_data_fields(g: Builder) -> Case:
    """Initializers of many types sit in the typed repeated fields instead of raw_data."""
    x = g.input(g.random(3))
    tables = [
        f32([0.25, -1.5, 3]),
        np.array([0.1, -2.2, 7], np.float64),
        i8([-128, -1, 127]),
        u8([0, 200, 255]),
        np.array([-32768, -2, 32767], np.int16),
        i64([-(2**40), -3, 2**33]),
        np.array([1, 2**31, 2**32 - 1], np.uint32),
        np.array([True, False, True]),
    ]
    stored = [g.typed_const(table, f"{table.dtype}_table") for table in tables]
    return g.case(*(g.op("Mul", x, g.op("Cast", name, to=TensorProto.FLOAT)) for name in stored))


@trap
def float16_weights(g: Builder) -> Case:
    """Half-precision weights, some subnormal, are stored both raw and as bits in int32_data."""
    w = g.const(g.random(4, 3).astype(np.float16))
    gain = g.typed_const(np.array([3e-6, -2e-7, -65504], np.float16), "gain")
    y = g.op("MatMul", g.input(g.random(2, 4)), g.op("Cast", w, to=TensorProto.FLOAT))
    boosted = g.op("Mul", y, g.input(f32([1e6, 1e7, 1e-5]), "boost"))
    return g.case(g.op("Mul", boosted, g.op("Cast", gain, to=TensorProto.FLOAT)))


@trap
def stale_value_info(g: Builder) -> Case:
    """The value_info has an outdated batch size, a removed value and a gap (not conforming)."""
    hidden = g.op("MatMul", g.input(g.random(3, 4)), g.random(4, 5))
    case = g.case(g.op("MatMul", g.op("Tanh", hidden), g.random(5, 2)))
    case.model.graph.value_info.extend([info(hidden, 1, 5), info("removed", 1, 9)])
    case.conforming = False
    return case


@trap
def minus_one_dimensions(g: Builder) -> Case:
    """An intermediate and the output declare unknown dimensions as -1 (not conforming)."""
    pooled = g.op("GlobalAveragePool", g.input(g.random(2, 3, 4, 4)))
    case = g.case(g.op("Flatten", pooled, out="y"))
    case.model.graph.value_info.append(info(pooled, -1, 3, -1, -1))
    case.model.graph.output[0].CopyFrom(info("y", -1, 3))
    case.conforming = False
    return case


@trap
def nodes_out_of_order(g: Builder) -> Case:
    """Nodes are listed ahead of the nodes that they read from (not conforming)."""
    x = g.input(g.random(2, 4))
    left = g.op("Add", g.op("MatMul", x, g.random(4, 3)), g.random(3))
    right = g.op("Relu", g.op("MatMul", x, g.random(4, 3)))
    y = g.op("Sub", left, right)
    g.nodes = [g.nodes[index] for index in (3, 1, 4, 2, 0)]
    case = g.case(y)
    case.conforming = False
    return case


@trap
def nested_local_functions(g: Builder) -> Case:
    """Functions forward an attribute, are called twice and reuse the names of outer values."""
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid(LOCAL_DOMAIN, 1)]
    inner, outer = Builder("Leak"), Builder("Block")
    inner.op("Add", inner.op("LeakyRelu", "x", out="t"), "x", out="y")
    refer(inner.nodes[0], "alpha", "slope")
    outer.op("Mul", outer.op("Leak", "x", out="t", domain=LOCAL_DOMAIN), "w", out="y")
    refer(outer.nodes[0], "slope", "leak")
    g.functions = [
        helper.make_function(LOCAL_DOMAIN, body.name, inputs, ["y"], body.nodes, opsets, [taken])
        for body, inputs, taken in ((inner, ["x"], "slope"), (outer, ["x", "w"], "leak"))
    ]
    x, w = g.input(g.distinct(2, 4)), g.const(g.random(4), "w")
    t = g.op("Block", x, w, out="t", domain=LOCAL_DOMAIN, leak=0.3)
    return g.case(g.op("Block", w, t, out="y", domain=LOCAL_DOMAIN, leak=0.8), t, opset=18)


@trap
def if_captures_outer_values(g: Builder) -> Case:
    """Branches read outer values that no other node uses, and each branch is taken once."""
    x, w = g.input(g.random(2, 3)), g.const(g.random(3), "w")
    captured, other = g.op("Exp", x), g.op("Cos", g.op("Neg", x))
    outputs = []
    for name, flag in (("first", True), ("second", False)):
        then, otherwise = g.nested(f"{name}_then"), g.nested(f"{name}_else")
        product = then.op("Mul", captured, w, out=f"{name}_result")
        difference = otherwise.op("Sub", other, g.random(3), out=f"{name}_result")
        branches = {
            "then_branch": then.graph([], [info(product, 2, 3)]),
            "else_branch": otherwise.graph([], [info(difference, 2, 3)]),
        }
        outputs.append(g.op("If", g.input(np.array(flag), name), **branches))
    return g.case(*outputs)


@trap
def loop_scans_state_before_update(g: Builder) -> Case:
    """A Loop body reads an outer value and scans out its state as it was before the update."""
    x = g.input(g.random(1, 3))
    decay = g.op("Sigmoid", x)
    body = g.nested("body")
    count = body.op("Cast", "i", to=TensorProto.FLOAT)
    updated = body.op("Add", body.op("Mul", "state", decay), count)
    flags = [info(name, data_type=TensorProto.BOOL) for name in ("go", body.op("Identity", "go"))]
    graph = body.graph(
        [info("i", data_type=TensorProto.INT64), flags[0], info("state", 1, 3)],
        [flags[1], info(updated, 1, 3), info(body.op("Squeeze", "state", i64([0])), 3)],
    )
    return g.case(*g.multi("Loop", i64(4), np.array(True), x, outs=["last", "past"], body=graph))
