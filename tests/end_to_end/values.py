"""ONNX's values in Python, and as the tensors that generated code sees.

A sequence is a list, an optional that holds nothing is None, and strings are an array of objects.
"""

import numpy as np
import onnx
from onnx import numpy_helper


def read_value(file, declared):
    """Reads a .pb file for the input or output `declared`."""
    data = file.read_bytes()
    if declared.type.HasField("sequence_type"):
        return numpy_helper.to_list(onnx.SequenceProto.FromString(data))
    if declared.type.HasField("optional_type"):
        optional = onnx.OptionalProto.FromString(data)
        present = optional.HasField("tensor_value") or optional.HasField("sequence_value")
        return numpy_helper.to_optional(optional) if present else None
    return numpy_helper.to_array(onnx.TensorProto.FromString(data))


def tensor_type(declared):
    """The type of the tensors that a declared value is or holds."""
    kind = declared.type
    while kind.WhichOneof("value") in ("optional_type", "sequence_type"):
        kind = getattr(kind, kind.WhichOneof("value")).elem_type
    return kind.tensor_type


def named_tensors(name, value):
    if isinstance(value, list):
        return {f"{name}[{position}]": element for position, element in enumerate(value)}
    return {} if value is None else {name: value}


def all_tensors(values):
    return [tensor for value in values for tensor in named_tensors("", value).values()]


def to_bytes(strings, width=None):
    """Pads strings with NULs along a new last axis."""
    encoded = np.char.encode(strings.astype(str), "utf-8") if strings.size else strings.astype("S1")
    assert width is None or encoded.itemsize <= width
    width = width or encoded.itemsize
    return np.frombuffer(encoded.astype(f"S{width}").tobytes(), np.uint8).reshape(*strings.shape, width)


def from_bytes(padded):
    rows = padded.reshape(-1, padded.shape[-1])
    return np.array([row.tobytes().rstrip(b"\0").decode() for row in rows], object).reshape(padded.shape[:-1])


def shape_options(declared, value):
    """What the command needs to know of an input beyond its declaration."""
    if isinstance(value, list) or (
        value is None and declared.type.optional_type.elem_type.HasField("sequence_type")
    ):
        options = ["--shape", f"{declared.name}={len(value or [])}"]
    else:
        options = []
    tensor = tensor_type(declared)
    is_fixed = tensor.HasField("shape") and all(dim.dim_value for dim in tensor.shape.dim)
    for name, array in named_tensors(declared.name, value).items():
        if array.dtype == object or not is_fixed:
            shape = to_bytes(array).shape if array.dtype == object else array.shape
            options += ["--shape", f"{name}={'x'.join(map(str, shape)) or 'scalar'}"]
    return options


def with_special_values(rng, array, share=0.02):
    """Puts NaNs, infinities and extreme integers in a share of the places."""
    if array is None or array.dtype.kind not in "fiub" or array.dtype.isbuiltin == 2:
        return array
    if array.dtype.kind == "f":
        limits = np.finfo(array.dtype)
        special = [np.nan, np.inf, -np.inf, -0.0, limits.max, limits.min, limits.smallest_subnormal]
    elif array.dtype == bool:
        special = [False, True]
    else:
        limits = np.iinfo(array.dtype)
        special = [limits.min, limits.max, limits.max // 2 + 1, max(limits.min, -1), 0, 1, 2, 5, 64]
    chosen = rng.choice(np.array(special, array.dtype), array.shape)
    return np.where(rng.random(array.shape) < share, chosen, array)


def absent_outputs(manifest, dims):
    """The names of the output tensors that a call with these results in `dims` did not give."""
    names = set()
    for container in manifest["containers"]:
        count = dims.get(container.get("length"), len(container["tensors"]))
        names.update(container["tensors"][count * dims.get(container.get("presence"), 1) :])
    return names
