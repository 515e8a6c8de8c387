"""A bounded dimension broadcasts in the calls in which it is 1."""

from pathlib import Path

import numpy as np
import pytest

from command import Generated, write_model
from generated import SharedLibrary, StatusError
from program import HOST_CXX, STRICT

MODEL = """net (float[n, 2, 2] a, float[m, 2, 2] b, float[n] v) => (sum, product, summed, fixed, again)
    <float[3] three = {1, 2, 3}> {
    sum = Add(a, b)
    product = MatMul(a, b)
    summed = Einsum<equation = "...ij,...jk->...k">(a, b)
    fixed = Mul(three, v)
    again = Sub(sum, a)
}"""


def test_an_extent_of_one_broadcasts_at_run_time():
    Generated(write_model(MODEL), "net", "--dim=n=1..4", "--dim=m=1..5")
    library, rng = SharedLibrary(Path("net/net.json"), [HOST_CXX, *STRICT]), np.random.default_rng(0)

    def feeds(n, m):
        shapes = {"a": (n, 2, 2), "b": (m, 2, 2), "v": n}
        return {name: rng.integers(-9, 9, shape) for name, shape in shapes.items()}

    for n, m in ((1, 1), (1, 5), (3, 1), (3, 3)):
        given = feeds(n, m)
        a, b, v = given.values()
        expected = [a + b, a @ b, (a @ b).sum(1), v * [1, 2, 3], a + b - a]
        for ours, theirs in zip(library.run(given), expected, strict=True):
            np.testing.assert_array_equal(ours, np.float32(theirs), strict=True)
    for n, m in ((3, 2), (2, 2), (4, 1)):
        with pytest.raises(StatusError, match="5"):
            library.run(feeds(n, m))
