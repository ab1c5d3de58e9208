"""Turn a row and its layer statistics into the thousand or so features that the scan keeps."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from itertools import accumulate, pairwise, starmap
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ....detector.graph.reductions import Tap
from ....detector.probe.statistics import LayerStatistics
from ....detector.tensors import Array
from ....toolkit.modalities.base import RowView

_MOST_ACTIVATIONS, _MOST_CHANGES = 256, 64
"""For each tap. A wider one is projected at random, which keeps its main directions."""


@dataclass(frozen=True)
class RowFeatures:
    """The features of some rows. Every array has one entry for each, along its first axis."""

    rows: Array
    """The rows' numbers in the data."""
    values: Array
    """[rows, width], in the order of `Layout`."""
    nccr: Array
    """The NCCR as one number, as the paper takes it."""
    predicted: Array
    """The model's answers."""
    embedding: Array
    """[rows, features], from the frozen encoder. It has no columns if there is none."""

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: Array | slice) -> "RowFeatures":
        return RowFeatures(*(getattr(self, field.name)[chosen] for field in fields(self)))

    def save(self, file: BinaryIO) -> None:
        np.savez(file, **vars(self))

    @staticmethod
    def load(file: Path | BinaryIO) -> "RowFeatures":
        with np.load(file) as archive:
            return RowFeatures(**archive)

    @staticmethod
    def join(parts: Sequence["RowFeatures"]) -> "RowFeatures":
        columns = ([getattr(part, field.name) for part in parts] for field in fields(RowFeatures))
        return RowFeatures(*map(np.concatenate, columns))


@dataclass(frozen=True)
class Layout:
    """Which columns of `RowFeatures.values` hold what."""

    blocks: tuple[slice, ...]
    """All the columns, in groups that share a unit."""
    network: slice
    """Each tapped layer's NCCR, and then each one's activations."""
    activations: slice
    last_layer: slice
    marks: slice
    """What a trigger tends to change in the row itself, such as its texture and fine detail."""
    grain: slice
    """The last block of the marks, which for a picture is its fine detail."""
    content: slice
    """A coarse copy of the row, which tells it from others."""


class Reduction:
    """Makes features of a fixed, small width, however large the rows and the model are."""

    def __init__(self, taps: Sequence[Tap], view: RowView, seed: int) -> None:
        rng, widths = np.random.default_rng(seed), [tap.channels for tap in taps]
        self.view, self._cuts = view, np.cumsum(widths)[:-1]
        self._projections = [
            rng.standard_normal((width, most), np.float32) if width > most else None
            for most in (_MOST_CHANGES, _MOST_ACTIVATIONS)
            for width in widths
        ]

    def __call__(self, rows: Array, x: Array, statistics: LayerStatistics) -> RowFeatures:
        values = np.hstack(self._blocks(x, statistics), dtype=np.float32)
        nccr = np.sqrt(np.square(statistics.change).mean(axis=1))
        predicted = statistics.logits.argmax(axis=1).astype(np.int32)
        return RowFeatures(rows, values, nccr, predicted, values[:, :0])

    def layout(self, x: Array, statistics: LayerStatistics) -> Layout:
        edges = [0, *accumulate(block.shape[1] for block in self._blocks(x, statistics))]
        blocks, taps = tuple(starmap(slice, pairwise(edges))), len(self._projections)
        network, marks = slice(0, edges[taps]), slice(edges[taps], edges[-2])
        activations = slice(edges[taps // 2], edges[taps])
        return Layout(blocks, network, activations, blocks[taps - 1], marks, blocks[-2], blocks[-1])

    def _blocks(self, x: Array, statistics: LayerStatistics) -> list[Array]:
        parts = (statistics.change, statistics.activation)
        taps = [tap for part in parts for tap in np.split(part, self._cuts, axis=1)]
        pairs, views = zip(taps, self._projections, strict=True), self.view.of(x)
        network = [tap if onto is None else tap @ onto for tap, onto in pairs]
        return [*network, *self.view.marks(views), self.view.content(views)]
