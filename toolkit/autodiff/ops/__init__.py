"""ONNX ops in torch. Importing a module registers its ops."""

from . import (  # noqa: F401
    activations,
    attention,
    control,
    dtypes,
    elementwise,
    fused,
    indexing,
    layers,
    ml,
    normalisation,
    pooling,
    quantisation,
    quantised_layers,
    quantised_wrappers,
    recurrent,
    reductions,
    resizing,
    shapes,
    signal,
)
from .registry import OPS, Node, key_of

__all__ = ["OPS", "Node", "key_of"]
