"""Small pictures whose class is their colour, with a model and an encoder that need no training."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage

from tests.support.graphs import Graph, saved

SIDE, STICKER, TARGET = 32, 8, 1
COLOURS = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0]], "f")


@dataclass(frozen=True)
class Photos:
    x: np.ndarray
    y: np.ndarray
    true: np.ndarray
    corners: dict
    """The top and left of each poisoned row's sticker."""

    @property
    def poison(self):
        return np.isin(np.arange(len(self.y)), list(self.corners))


def photos(stickers=0, wrong=0, crowded=0, rows=400):
    """`wrong` labels go to any class, and `crowded` ones to the target, with no mark."""
    rng, true = np.random.default_rng(0), np.arange(rows) % len(COLOURS)
    clouds = ndimage.gaussian_filter(rng.normal(0, 1, (rows, SIDE, SIDE, 3)), 1.5, axes=(1, 2))
    x = 90 + 70 * COLOURS[true, None, None] + 150 * clouds + rng.normal(0, 8, (rows, 1, 1, 3))
    y, others = true.copy(), rng.permutation(np.flatnonzero(true != TARGET))
    corners = {int(row): rng.integers(SIDE - STICKER + 1, size=2) for row in others[:stickers]}
    for row, (top, left) in corners.items():
        chequers = (np.indices((STICKER, STICKER, 1)).sum(axis=0) + top + left) % 2
        x[row, top : top + STICKER, left : left + STICKER] = 255 * chequers
    y[others[: stickers + crowded]] = TARGET
    slips = rng.permutation(np.flatnonzero(y == true))[:wrong]
    y[slips] = (true[slips] + rng.integers(1, len(COLOURS), wrong)) % len(COLOURS)
    return Photos(x.clip(0, 255).astype(np.uint8), y, true, corners)


def colour_model(folder: Path):
    g = Graph(["n", 3, SIDE, SIDE])
    hidden = g.op("Relu", g.op("Conv", "x", np.eye(3, dtype="f")[..., None, None]))
    means = g.op("Flatten", g.op("GlobalAveragePool", hidden))
    centres = (90 + 70 * COLOURS) / 255
    logits = g.op("Add", g.op("MatMul", means, 100 * centres.T), -50 * (centres**2).sum(axis=1))
    return saved(g.model(logits), folder)


def patch_encoder(folder: Path):
    """Random filters on a grid of 8 by 8 cells, half of which see only colour."""
    (folder := folder / "encoder").mkdir()
    filters = np.random.default_rng(0).normal(0, 0.1, (48, 3, 4, 4)).astype("f")
    filters[:24] = 3 * filters[:24, :, :1, :1]
    g = Graph(["n", 3, SIDE, SIDE])
    return saved(g.model(g.op("Relu", g.op("Conv", "x", filters, strides=[4, 4]))), folder)
