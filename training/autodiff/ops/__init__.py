"""ONNX ops in torch. Importing a module registers its ops."""

from . import activations, dtypes, elementwise, layers, reductions, shapes
from .registry import OPS, Node, NoGradientsError, key_of

__all__ = [
    "OPS",
    "NoGradientsError",
    "Node",
    "activations",
    "dtypes",
    "elementwise",
    "key_of",
    "layers",
    "reductions",
    "shapes",
]
