"""The operators of ai.onnx.ml, against ONNX Runtime."""

from collections import defaultdict
from itertools import count, product
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from command import Generated, execute, onnx2cpp
from differential import BAD_INDEX, Example, build_selected, floats, ints
from program import HOST_CXX, STRICT

RNG = np.random.default_rng(0)
MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
THRESHOLDS = floats(-1, -0.5, 0, 0.1, 1, 2, np.inf, -np.inf)
FEATURES = 4
EXAMPLES = {}


def ml_model(operator, x, outputs=1, version=3, **attributes):
    names = ["y", "z"][:outputs]
    node = helper.make_node(operator, ["x"], names, domain="ai.onnx.ml", **attributes)
    source = helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(x.dtype), ["n", *x.shape[1:]])
    graph = helper.make_graph([node], "net", [source], list(map(helper.make_empty_tensor_value_info, names)))
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("ai.onnx.ml", version)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def example(name, operator, x, refusals=(), **attributes):
    model = ml_model(operator, x, 2 if operator.endswith("Classifier") else 1, **attributes)
    options = f"--shape x=1..{len(x)}" + "".join(f"x{extent}" for extent in x.shape[1:])
    EXAMPLES[name.lower()] = Example(
        model, [(x,), (x[:1],)], options + "x8" * (x.dtype == object), list(refusals)
    )


def noise(*shape):
    return RNG.standard_normal(shape).astype(np.float32)


def numbers(*shape):
    return noise(*shape).ravel().tolist()


def awkward_rows(dtype=np.float32):
    """Values at the thresholds, next to them, and missing."""
    values = THRESHOLDS.astype(dtype)
    pool = np.concatenate([values, values, np.nextafter(values, 9), np.nextafter(values, -9), [np.nan] * 4])
    return RNG.choice(pool.astype(dtype), (200, FEATURES))


def forest(kind, leaf_weights, trees=7, modes=MODES):
    """Random trees. `leaf_weights(tree)` gives a leaf's targets and weights."""
    lists = defaultdict(list)

    def grow(tree, number, depth, unused):
        is_leaf = depth == 0 or (number > 0 and RNG.random() < 0.2)
        children = (0, 0) if is_leaf else (next(unused), next(unused))
        entries = {
            "treeids": tree,
            "nodeids": number,
            "featureids": RNG.integers(FEATURES),
            "modes": "LEAF" if is_leaf else str(RNG.choice(modes)),
            "values": float(RNG.choice(THRESHOLDS)),
            "truenodeids": children[0],
            "falsenodeids": children[1],
            "missing_value_tracks_true": RNG.integers(2),
        }
        for name, value in entries.items():
            lists[f"nodes_{name}"].append(value)
        if not is_leaf:
            for child in children:
                grow(tree, child, depth - 1, unused)
            return
        for target, weight in leaf_weights(tree):
            for name, value in {"treeids": tree, "nodeids": number, "ids": target, "weights": weight}.items():
                lists[f"{kind}_{name}"].append(value)

    for tree in range(trees):
        grow(tree, 0, 5, count(1))
    return lists


def some_targets(_):
    return [(target, RNG.normal()) for target in RNG.permutation(3)[: RNG.integers(1, 3)]]


for function in ("SUM", "AVERAGE", "MIN", "MAX"):
    example(
        f"trees_{function}",
        "TreeEnsembleRegressor",
        awkward_rows(),
        n_targets=3,
        aggregate_function=function,
        **forest("target", some_targets, trees=3),
    )
example(
    "trees_double",
    "TreeEnsembleRegressor",
    awkward_rows(np.float64),
    n_targets=1,
    base_values=[0.5],
    **forest("target", lambda _: [(0, RNG.normal())], trees=40),
)
for transform in ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"):
    example(
        f"trees_boosted_{transform}",
        "TreeEnsembleClassifier",
        awkward_rows(),
        classlabels_int64s=[7, -2, 5],
        post_transform=transform,
        **forest("class", lambda tree: [(tree % 3, RNG.normal())], trees=20),
    )
example(
    "trees_sparse",
    "TreeEnsembleClassifier",
    awkward_rows(),
    classlabels_strings=["cat", "ñandú", "ox"],
    post_transform="SOFTMAX_ZERO",
    **forest("class", some_targets, trees=2),
)
for votes, transform, bases in product((True, False), ("NONE", "LOGISTIC"), (0, 1)):
    example(
        f"trees_binary_{votes}_{transform}_{bases}",
        "TreeEnsembleClassifier",
        awkward_rows(),
        classlabels_int64s=[3, 8],
        post_transform=transform,
        **({"base_values": [0.125]} if bases else {}),
        **forest("class", lambda _, votes=votes: [(0, RNG.random() / 7 if votes else RNG.normal())]),
    )
example(
    "trees_tied_votes",
    "TreeEnsembleClassifier",
    awkward_rows(),
    classlabels_int64s=[0, 1],
    **forest("class", lambda _: [(0, RNG.integers(2) / 40)], trees=40),
)
example(
    "trees_categories",
    "TreeEnsembleRegressor",
    floats(0, 1, 2, 3, 4, 5, 2.5, np.nan)[:, None],
    n_targets=1,
    nodes_treeids=[0] * 5,
    nodes_nodeids=range(5),
    nodes_featureids=[0] * 5,
    nodes_modes=["BRANCH_EQ"] * 3 + ["LEAF"] * 2,
    nodes_values=[4.0, 1.0, 2.0, 0.0, 0.0],
    nodes_truenodeids=[3, 3, 3, 0, 0],
    nodes_falsenodeids=[1, 2, 4, 0, 0],
    target_treeids=[0, 0],
    target_nodeids=[3, 4],
    target_ids=[0, 0],
    target_weights=[1.0, 2.0],
)

example(
    "linear_regressor",
    "LinearRegressor",
    noise(9, 4),
    targets=2,
    coefficients=numbers(8),
    intercepts=numbers(2),
)
example(
    "linear_probit",
    "LinearRegressor",
    floats(0.01, 0.2, 0.7, 0.99)[:, None],
    coefficients=[1.0],
    post_transform="PROBIT",
)
for rows, transform in product((1, 2), ("NONE", "LOGISTIC", "SOFTMAX")):
    example(
        f"linear_{rows}_{transform}",
        "LinearClassifier",
        noise(9, 4),
        classlabels_ints=[4, 2],
        coefficients=numbers(rows, 4),
        intercepts=numbers(rows),
        post_transform=transform,
    )
for kernel, classes, probabilities in (
    ("RBF", 4, True),
    ("POLY", 3, False),
    ("SIGMOID", 2, True),
    ("LINEAR", 2, False),
):
    sizes, pairs = [3, 1, 4, 2][:classes], classes * (classes - 1) // 2
    machine = {
        "kernel_type": kernel,
        "kernel_params": [0.3, 0.5, 3.0],
        "support_vectors": numbers(sum(sizes), 4),
    }
    example(
        f"svm_{kernel}",
        "SVMClassifier",
        noise(30, 4),
        classlabels_ints=range(1, classes + 1),
        vectors_per_class=sizes,
        coefficients=numbers(classes - 1, sum(sizes)),
        rho=numbers(pairs),
        **({"prob_a": numbers(pairs), "prob_b": numbers(pairs)} if probabilities else {}),
        **machine,
    )
    example(
        f"svm_regressor_{kernel}",
        "SVMRegressor",
        noise(9, 4),
        n_supports=sum(sizes),
        coefficients=numbers(sum(sizes)),
        rho=[0.1],
        one_class=int(kernel == "POLY"),
        **machine,
    )

WORDS = np.array([["red", ""], ["green", "blue"], ["reddish", "re"]], object)
example("scaler", "Scaler", ints((1, 2), (-3, 40)), offset=[1.0, 2.5], scale=[0.5, 3.0])
for norm in ("MAX", "L1", "L2"):
    example(f"normalizer_{norm}", "Normalizer", floats((1, -5, 2), (0, 0, 0), (-1, -2, -3)), norm=norm)
example("imputer", "Imputer", awkward_rows(), imputed_value_floats=numbers(4), replaced_value_float=np.nan)
example(
    "imputer_integers", "Imputer", ints((1, -1), (-1, 3)), imputed_value_int64s=[9], replaced_value_int64=-1
)
example("one_hot_words", "OneHotEncoder", WORDS, cats_strings=["blue", "red", "green"])
example(
    "one_hot_strict", "OneHotEncoder", ints(5, -1, 9), [(BAD_INDEX, ([4],))], cats_int64s=[9, 5, -1], zeros=0
)
example(
    "encode_floats",
    "LabelEncoder",
    floats(0.5, np.nan, -0.0, 3),
    version=4,
    keys_floats=[np.nan, 0.0, 0.5],
    values_int64s=[1, 2, 3],
)
example(
    "encode_words",
    "LabelEncoder",
    WORDS,
    keys_strings=["red", ""],
    values_floats=[1.5, 2.5],
    default_float=9.0,
)
example(
    "encode_tensors",
    "LabelEncoder",
    ints(3, 4, 5),
    version=4,
    keys_tensor=numpy_helper.from_array(ints(5, 3)),
    values_strings=["five", "three"],
    default_string="something else",
)
example("encode_classes", "LabelEncoder", ints(1, 0, 2), version=1, classes_strings=["a", "bc"])
example("map_categories", "CategoryMapper", WORDS, cats_strings=["red", "blue"], cats_int64s=[10, 20])
example("vectorizer", "FeatureVectorizer", ints((1, 2), (3, 4)), inputdimensions=[3])
example("zip_map", "ZipMap", noise(3, 2), classlabels_int64s=[4, 6])


@pytest.fixture(scope="module")
def examples(request, tmp_path_factory):
    return build_selected(request, EXAMPLES, tmp_path_factory.mktemp("examples"))


@pytest.mark.parametrize("name", EXAMPLES)
def test_example(examples, name):
    examples.assert_right(name)


def test_labels_are_in_the_header_and_the_manifest():
    labels = ['say "hi"\\', "??/\n", "ñ1"]
    onnx.save(ml_model("ZipMap", noise(1, 3), classlabels_strings=labels), "net.onnx")
    assert Generated("net.onnx", "net").manifest["outputs"][0]["labels"] == labels
    Path("main.cpp").write_text(
        '#include <stdio.h>\n#include "net/net.h"\nconst char* labels[] = NET_OUTPUT_Y_LABELS;\n'
        'int main() { for (const char* label : labels) printf("%s|", label); }\n'
    )
    execute(HOST_CXX, "-std=c++11", *STRICT, "main.cpp", "-o", "main")
    assert execute("./main").stdout.split("|")[:-1] == labels


@pytest.mark.parametrize(
    ("name", "values", "complaint"),
    [
        ("nodes_falsenodeids", [1, 2, 0, 0, 0], "cycle"),
        ("nodes_truenodeids", [3, 3, 9, 0, 0], "lacks node 9"),
        ("nodes_featureids", [0, 1, 0, 0, 0], "feature 1"),
        ("nodes_nodeids", [0, 1], "2 entries"),
        ("target_ids", [0, 1], "target 1"),
    ],
)
def test_broken_tree(name, values, complaint):
    model = onnx.ModelProto.FromString(EXAMPLES["trees_categories"].model.SerializeToString())
    next(each for each in model.graph.node[0].attribute if each.name == name).ints[:] = values
    onnx.save(model, "net.onnx")
    assert complaint in onnx2cpp("net.onnx", status=3).stderr
