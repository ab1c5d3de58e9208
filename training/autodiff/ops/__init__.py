"""ONNX ops in torch. Importing a module registers its ops."""

from . import elementwise, layers, reductions, shapes
from .registry import OPS, Node, NoGradientsError, to_tensor

__all__ = [
    "OPS",
    "NoGradientsError",
    "Node",
    "elementwise",
    "layers",
    "reductions",
    "shapes",
    "to_tensor",
]
