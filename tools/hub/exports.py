"""Fetches models from Hugging Face by name, and exports them to ONNX as their users would."""

from __future__ import annotations

import shutil
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import huggingface_hub
import timm
import torch
import transformers
from onnxruntime.quantization import quantize_dynamic

MINILM = "Xenova/all-MiniLM-L6-v2"
RESNET = "timm/resnet18.a1_in1k"
WHISPER = "openai/whisper-tiny"
GPT2 = "distilbert/distilgpt2"
NOTE = "note.txt"

GPT2_LAYERS, GPT2_HEADS, GPT2_HEAD_SIZE = 6, 12, 64
GPT2_CACHE = [f"{layer}.{kind}" for layer in range(GPT2_LAYERS) for kind in ("key", "value")]


def use_seeded_weights(name: str, error: OSError, file: Path) -> None:
    """Records beside `file` that it has only the architecture of `name`."""
    reason = str(error).partition("\n")[0]
    file.with_name(NOTE).write_text(f"with seeded weights, since {name} could not be fetched: {reason}")
    torch.manual_seed(0)


class Traced(torch.nn.Module):  # type: ignore[misc]
    """A function of plain tensors over a network, which is what the exporters take."""

    def __init__(self, network: Any, call: Callable[..., Any]) -> None:
        super().__init__()
        self.network, self.call = network, call

    def forward(self, *tensors: Any) -> Any:
        return self.call(self.network, *tensors)


def export(
    network: Any, examples: dict[str, Any], outputs: list[str], file: Path, dynamo: bool = False, **more: Any
) -> None:
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            network.eval(),
            tuple(examples.values()),
            file,
            input_names=list(examples),
            output_names=outputs,
            dynamo=dynamo,
            verbose=False,
            **more,
        )


def minilm(file: Path) -> None:
    """Its publisher gives the ONNX file itself."""
    try:
        shutil.copyfile(huggingface_hub.hf_hub_download(MINILM, "onnx/model.onnx"), file)
    except OSError as error:
        use_seeded_weights(MINILM, error, file)
        seeded_minilm(file)


def seeded_minilm(file: Path) -> None:
    config = transformers.BertConfig(hidden_size=384, num_hidden_layers=6, intermediate_size=1536)
    encoder = Traced(
        transformers.BertModel(config),
        lambda bert, ids, mask, types: bert(ids, attention_mask=mask, token_type_ids=types).last_hidden_state,
    )
    names = ["input_ids", "attention_mask", "token_type_ids"]
    examples = {name: torch.tensor([[1, 1, 0]]) for name in names}
    axes = {name: {0: "batch_size", 1: "sequence_length"} for name in names}
    export(encoder, examples, ["last_hidden_state"], file, dynamic_axes=axes)


def quantized_minilm(file: Path) -> None:
    """Its weights are 8-bit, and it quantizes its activations as it runs."""
    try:
        shutil.copyfile(huggingface_hub.hf_hub_download(MINILM, "onnx/model_quantized.onnx"), file)
    except OSError as error:
        use_seeded_weights(MINILM, error, file)
        seeded_minilm(file)
        quantize_dynamic(file, file)


def resnet(file: Path, dynamo: bool) -> None:
    try:
        network = timm.create_model(f"hf_hub:{RESNET}", pretrained=True)
    except OSError as error:
        use_seeded_weights(RESNET, error, file)
        network = timm.create_model("resnet18")
    export(network, {"image": torch.zeros(1, 3, 224, 224)}, ["logits"], file, dynamo)


def whisper_encoder(file: Path) -> None:
    try:
        network = transformers.WhisperModel.from_pretrained(WHISPER)
    except OSError as error:
        use_seeded_weights(WHISPER, error, file)
        network = transformers.WhisperModel(
            transformers.WhisperConfig()
        )  # Its defaults are the tiny model's.
    encoder = Traced(network.encoder, lambda encoder, features: encoder(features).last_hidden_state)
    examples = {"input_features": torch.zeros(1, 80, 3000)}
    export(encoder, examples, ["last_hidden_state"], file, dynamic_axes={"input_features": {0: "batch"}})


def decode(gpt2: Any, ids: Any, mask: Any, positions: Any, *past: Any) -> tuple[Any, ...]:
    cache = transformers.DynamicCache()
    for layer in range(GPT2_LAYERS):
        cache.update(past[2 * layer], past[2 * layer + 1], layer)
    logits = gpt2(ids, past_key_values=cache, attention_mask=mask, position_ids=positions).logits
    return logits, *(tensor for layer in cache.layers for tensor in (layer.keys, layer.values))


def gpt2(file: Path) -> None:
    """With the inputs and outputs that Optimum gives a decoder with a cache."""
    try:
        network = transformers.GPT2LMHeadModel.from_pretrained(GPT2)
    except OSError as error:
        use_seeded_weights(GPT2, error, file)
        network = transformers.GPT2LMHeadModel(transformers.GPT2Config(n_layer=GPT2_LAYERS))
    examples = {
        "input_ids": torch.tensor([[1, 2, 3]]),
        "attention_mask": torch.tensor([[0, 1, 1, 1, 1]]),
        "position_ids": torch.tensor([[2, 3, 4]]),
    }
    axes = {name: {0: "batch", 1: "total" if name == "attention_mask" else "tokens"} for name in examples}
    for part in GPT2_CACHE:
        examples[f"past.{part}"] = torch.zeros(1, GPT2_HEADS, 2, GPT2_HEAD_SIZE)
        axes[f"past.{part}"] = {0: "batch", 2: "past"}
    outputs = ["logits", *(f"present.{part}" for part in GPT2_CACHE)]
    export(Traced(network, decode), examples, outputs, file, dynamic_axes=axes)
