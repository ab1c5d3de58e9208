"""DINOv2-small (Oquab et al., 2023; Apache-2.0) as an ONNX graph, built from its weights.

Its makers publish no ONNX file, and this needs neither torch nor transformers.
"""

import hashlib
from collections.abc import Callable, Mapping
from math import isqrt
from pathlib import Path

import numpy as np
import onnx
import scipy
from onnx import helper

from ...detector.errors import InputError
from ...detector.graph.editor import GraphEditor
from ...detector.graph.symbols import Symbol, append, concat
from ...detector.tensors import Array
from ..extras import missing_packages

NAME = "dinov2-small"
PATCH = 14

_REPOSITORY, _FILE = "facebook/dinov2-small", "model.safetensors"
_REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
_SHA256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
_LAYERS, _WIDTH, _HEADS = 12, 384, 6
_PARTS = ("weight", "bias")


class EncoderUnavailableError(InputError):
    """The encoder's weights cannot be had. The message says why."""


def dinov2(side: int, *, eight_bit: bool = False) -> onnx.ModelProto:
    """Takes normalised pictures of `side` pixels, a multiple of `PATCH`, and gives 768 features.

    Those are the class token and the mean of the other tokens. With `eight_bit` the graph is over
    twice as fast on a CPU, but a picture's features depend a little on the others in its batch.
    """
    weights = _download()
    tokens = _normalise(_tokens(weights, side, _LAYERS, eight_bit), weights, "layernorm")
    first, others = tokens.slice(0, 1), tokens.slice(1).apply("ReduceMean", axes=[1])
    return _graph(side, concat(first, others).reshape(-1, 2 * _WIDTH))


def dinov2_patches(side: int, layers: int, *, eight_bit: bool = False) -> onnx.ModelProto:
    """Takes the same pictures, and gives [rows, patches, 384]: the tokens after so many layers."""
    return _graph(side, _tokens(_download(), side, layers, eight_bit).slice(1))


def _graph(side: int, features: Symbol) -> onnx.ModelProto:
    editor = GraphEditor.empty()
    shape: list[int | str] = ["rows", 3, side, side]
    editor.graph.input.append(helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape))
    append(editor, {"features": features})
    for domain in {node.domain for node in editor.graph.node} - {""}:
        editor.model.opset_import.append(helper.make_opsetid(domain, 1))
    return editor.model


def _tokens(weights: Mapping[str, Array], side: int, layers: int, eight_bit: bool) -> Symbol:
    tokens = _embed(Symbol.named("x"), weights, side // PATCH)
    for number in range(layers):
        prefix = f"encoder.layer.{number}."
        own = {name.removeprefix(prefix): value for name, value in weights.items()}
        tokens = _layer(tokens, own, _eight_bit_product if eight_bit else _product)
    return tokens


def _download() -> dict[str, Array]:
    """The file is fetched once, into Hugging Face's usual cache."""
    if problem := missing_packages("huggingface_hub", "safetensors"):
        raise EncoderUnavailableError(problem)
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load

    try:
        content = Path(hf_hub_download(_REPOSITORY, _FILE, revision=_REVISION)).read_bytes()
    except Exception as error:  # The hub passes on the errors of whichever HTTP client it has.
        cause = str(error).partition("\n")[0]
        raise EncoderUnavailableError(f"{_REPOSITORY} could not be downloaded ({cause})") from error
    if hashlib.sha256(content).hexdigest() != _SHA256:
        raise EncoderUnavailableError(
            f"the downloaded {_REPOSITORY} is not the file that nccr was tested with"
        )
    return load(content)


def _embed(pictures: Symbol, weights: Mapping[str, Array], patches: int) -> Symbol:
    """[rows, tokens, width]. The first token is the class token."""
    kernel, bias = (weights[f"embeddings.patch_embeddings.projection.{k}"] for k in _PARTS)
    maps = pictures.apply("Conv", _half(kernel), bias, strides=[PATCH, PATCH])
    tokens = maps.reshape(0, _WIDTH, -1).apply("Transpose", perm=[0, 2, 1])
    positions = weights["embeddings.position_embeddings"][0]
    trained = isqrt(len(positions) - 1)
    # The network was trained with its positions sampled like this, and not averaged.
    grid, zoom = positions[1:].reshape(trained, trained, -1), patches / trained
    resized = scipy.ndimage.zoom(grid, (zoom, zoom, 1), mode="nearest", grid_mode=True)
    first = weights["embeddings.cls_token"][0, 0] + positions[0]
    padded = tokens.apply("Pad", pads=[0, 1, 0, 0, 0, 0])
    return padded + np.vstack([first, resized.reshape(-1, _WIDTH)])


def _layer(
    tokens: Symbol, weights: Mapping[str, Array], product: Callable[[Symbol, Array], Symbol]
) -> Symbol:
    def dense(x: Symbol, name: str, scale: float = 1) -> Symbol:
        matrix, bias = (weights[f"{name}.{part}"] for part in _PARTS)
        return product(x, matrix.T * scale) + bias * scale

    def heads(name: str, order: list[int], scale: float = 1) -> Symbol:
        projected = dense(normal, f"attention.attention.{name}", scale)
        return projected.reshape(0, 0, _HEADS, -1).apply("Transpose", perm=order)

    normal = _normalise(tokens, weights, "norm1")
    query = heads("query", [0, 2, 1, 3], (_WIDTH / _HEADS) ** -0.5)
    attention = (query @ heads("key", [0, 2, 3, 1])).apply("Softmax", axis=-1)
    mixed = (attention @ heads("value", [0, 2, 1, 3])).apply("Transpose", perm=[0, 2, 1, 3])
    mixed = dense(mixed.reshape(0, 0, _WIDTH), "attention.output.dense")
    tokens = tokens + mixed * weights["layer_scale1.lambda1"]
    wide = dense(_normalise(tokens, weights, "norm2"), "mlp.fc1")
    # onnxruntime fuses GELU into one kernel if it is written in this order.
    gelu = wide * ((wide / 2**0.5).apply("Erf") + 1.0) * 0.5
    return tokens + dense(gelu, "mlp.fc2") * weights["layer_scale2.lambda1"]


def _normalise(tokens: Symbol, weights: Mapping[str, Array], name: str) -> Symbol:
    scale, bias = (weights[f"{name}.{part}"] for part in _PARTS)
    return tokens.apply("LayerNormalization", scale, bias, epsilon=1e-6)


def _product(x: Symbol, matrix: Array) -> Symbol:
    return x @ _half(matrix)


def _eight_bit_product(x: Symbol, matrix: Array) -> Symbol:
    """The weights take seven bits, since sums of eight overflow on processors without VNNI."""
    steps = np.abs(matrix).max(axis=0) / 63
    levels = Symbol.constant(np.ascontiguousarray((matrix / steps).round(), np.int8))
    return x.apply("DynamicQuantizeMatMul", levels, steps, domain="com.microsoft")


def _half(matrix: Array) -> Symbol:
    """Weights are stored in half precision, which halves the bundle, and are widened at load."""
    return Symbol.constant(np.ascontiguousarray(matrix, np.float16)).cast()
