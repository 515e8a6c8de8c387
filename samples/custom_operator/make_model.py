"""Writes model.onnx, and prints what NumPy makes of the sample's input."""

from pathlib import Path

import numpy as np
import onnx

MODEL = """
<ir_version: 8, opset_import: ["": 17, "com.example": 1]>
net (float[batch, 3] x) => (float[batch, 2] y)
<float[3, 2] w = {1, -1, 0.5, 2, -2, 0.25}, float[batch, 3] hidden> {
    [first] hidden = com.example.Snake<alpha = 0.5>(x)
    [head] product = MatMul(hidden, w)
    [second] y = com.example.Snake<alpha = 2.0>(product)
}"""

onnx.save(onnx.parser.parse_model(MODEL), Path(__file__).with_name("model.onnx"))

x = np.array([1, 2, 3])
product = (x + np.sin(0.5 * x) ** 2 / 0.5) @ np.array([[1, -1], [0.5, 2], [-2, 0.25]])
print(np.round(product + np.sin(2 * product) ** 2 / 2, 3))
