"""Exports a torchvision classifier with seeded weights. It runs in a Python that has torch.

Usage: python export_network.py NAME IMAGES.npy OUT.onnx
"""

import sys
import warnings

import numpy as np
import torch
import torchvision


def untrained(name: str) -> torch.nn.Module:
    if name == "deit_tiny":
        network = torchvision.models.VisionTransformer(
            image_size=224, patch_size=16, num_layers=12, num_heads=3, hidden_dim=192, mlp_dim=768
        )
        network.heads.head.reset_parameters()  # It starts as zeros.
        return network
    options: dict[str, dict[str, float]] = {
        "googlenet": {"aux_logits": False, "init_weights": False},
        "convnext_tiny": {"layer_scale": 0.5},  # At the initial 1e-6, no block would show in the output.
    }
    return torchvision.models.get_model(name, weights=None, **options.get(name, {}))


def export(name: str, images: torch.Tensor, out: str) -> None:
    torch.manual_seed(0)
    network = untrained(name).eval()
    # With the initial statistics the signal dies out, and any answer near zero would pass as right.
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            torch.nn.init.uniform_(layer.weight, 0.5, 1.0)
            torch.nn.init.normal_(layer.bias, 0.5, 0.25)
            layer.momentum = 1.0
            layer.train()
    with torch.no_grad():
        network(images)
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        torch.onnx.export(
            network.eval(),
            (images[:1],),
            out,
            input_names=["input"],
            output_names=["logits"],
            opset_version=17,
            dynamo=False,
        )


if __name__ == "__main__":
    export(sys.argv[1], torch.from_numpy(np.load(sys.argv[2])), sys.argv[3])
