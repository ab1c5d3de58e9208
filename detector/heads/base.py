"""What all heads share."""

from typing import ClassVar, Protocol

import numpy as np

from ..features import Features
from ..tensors import Array


class Head(Protocol):
    """A dataclass of arrays, so that a bundle can store it without code."""

    kind: ClassVar[str]
    """Names the class in a bundle."""
    reason: ClassVar[str]

    def score(self, features: Features) -> Array:
        """[rows], higher is stranger. A row's score does not depend on the other rows."""
        ...


def project(x: Array, weights: Array) -> Array:
    """`x @ weights.T`, as one dot product for each entry.

    A matrix product would round a row differently from batch to batch, and its BLAS threads
    would compete with onnxruntime's.
    """
    product: Array = np.vecdot(x[:, None, :], weights)
    return product
