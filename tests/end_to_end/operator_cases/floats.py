"""ONNX's own operators on floats."""

import numpy as np

from operator_cases.registry import case
from traps.builder import Builder, Case, f32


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
