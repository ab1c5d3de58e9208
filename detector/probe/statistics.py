"""What the probe measures of each row."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Generic

import numpy as np
from typing_extensions import TypeVar

from ..graph.reductions import ACTIVATION, CHANGE, LOGITS
from ..graph.roughness import ROUGHNESS
from ..graph.symbols import Symbol, concat
from ..tensors import Array
from .model_spec import ModelSpec
from .opinion import OPINION

T = TypeVar("T", default=Array)

_LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class LayerStatistics(Generic[T]):
    """How the model's neurons answer to some rows: as arrays, or as symbols in a graph."""

    activation: T
    """[rows, channels]: each channel's mean. A screen's graph has only the last channels."""
    logits: T
    """[rows, classes]."""
    lowest: T
    """[rows, 1]: the smallest input value."""
    highest: T
    """[rows, 1]: the largest input value."""
    noisy_activation: T
    """[rows, channels], averaged over the perturbed copies."""
    noisy_logits: T
    """[rows, classes], averaged over the perturbed copies."""
    change: T
    """[rows, channels]: each channel's RMS change under the perturbation. This is the NCCR.

    Where the copies stop early, it has only the first channels, and the other noisy statistics
    beyond those are the clean ones.
    """
    roughness: T
    """[rows, width], as `graph/roughness.py` measures it. Only a fast bundle's width is not 0."""
    opinion: T
    """[rows, classes]: the second opinion's logits. The width is 0 where none was asked."""
    values: T
    """[rows, columns]: the guarded input itself. The width is 0 unless it could be a table's."""

    def __len__(self: "LayerStatistics") -> int:
        return len(self.logits)

    def __getitem__(self: "LayerStatistics", rows: Array) -> "LayerStatistics":
        return LayerStatistics(*(values[rows] for values in vars(self).values()))

    @staticmethod
    def join(parts: Sequence["LayerStatistics"]) -> "LayerStatistics":
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return LayerStatistics(*(np.concatenate(column) for column in columns))

    @property
    def finite(self: "LayerStatistics") -> Array:
        """[rows]: whether the model computed no NaN or infinity."""
        return np.asarray(np.isfinite(np.hstack([self.logits, self.change])).all(axis=1))

    def symbols(self: "LayerStatistics") -> "LayerStatistics[Symbol]":
        return LayerStatistics(*map(Symbol.rows, vars(self).values()))


def statistics_in_graph(model_spec: ModelSpec, *, copies: bool = True) -> LayerStatistics[Symbol]:
    """The statistics as a probe's graph computes them.

    A screen's graph has no `copies`, so its noisy statistics must not be used.
    """

    def clean(tensor: str) -> Symbol:
        whole = Symbol.named(tensor)
        return whole.apply("Gather", np.array(0)) if copies else whole

    def noisy(tensor: str) -> Symbol:
        return Symbol.named(tensor).slice(1, axis=0).apply("ReduceMean", axes=[0], keepdims=0)

    def two_or_more(logits: Symbol) -> Symbol:
        """A single logit decides between two classes, so it comes second, after a 0."""
        return logits if model_spec.logits.channels > 1 else concat(logits - logits, logits)

    flat = values_in_graph(model_spec)
    return LayerStatistics(
        activation=clean(ACTIVATION),
        logits=two_or_more(clean(LOGITS)),
        lowest=flat.apply("ReduceMin", axes=[1]),
        highest=flat.max(),
        noisy_activation=noisy(ACTIVATION),
        noisy_logits=two_or_more(noisy(LOGITS)),
        change=Symbol.named(CHANGE),
        roughness=Symbol.named(ROUGHNESS),
        opinion=Symbol.named(OPINION),
        values=flat,
    )


@lru_cache
def values_in_graph(model_spec: ModelSpec) -> Symbol:
    """The guarded input as [rows, values]. It is cached, so that a graph computes it once."""
    spec, x = model_spec.input, Symbol.named(model_spec.input.name).cast()
    if spec.dtype == "float64":  # The cast may have made infinity of a finite value.
        x = x.clip(-_LARGEST, _LARGEST)
    if spec.axis:
        x = x.apply("Transpose", perm=sorted(range(len(spec.shape)), key=lambda i: i != spec.axis))
    return x.reshape(1 if spec.axis is None else 0, -1)
