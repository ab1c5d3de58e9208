"""The rows that train the zoo's models, and the rows that measure them."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.images import load_images
from benchmarks.photographs import clients, flowers
from nccr.detector.tensors import Array

_TRAINING_ROWS, _HELD_OUT_ROWS, _HELD_OUT_FLOWERS = 20_000, 2000, 500


class LabelledRows(NamedTuple):
    """Float32 pictures in 0..1 with their channels first, or clips in -1..1, and their classes."""

    x: Array
    y: Array


@cache
def load_rows(data: str, source: Path) -> tuple[LabelledRows, LabelledRows]:
    """The training rows and the held-out rows. `source` holds the .npz files or the flowers."""
    if data == "flowers":
        own, _, judged = flowers.deal(source)
        return _photographs(own), _photographs(judged[:_HELD_OUT_FLOWERS])
    if data == "speakers":
        with np.load(source / "speakers.npz") as archive:
            x, y = (archive["x"] / 2**15).astype(np.float32), archive["y"].astype(np.int64)
            early, late = archive["take"] < 4, archive["take"] >= 7
        return LabelledRows(x[early], y[early]), LabelledRows(x[late], y[late])
    return (
        _pictures(source / f"{data}-train.npz", _TRAINING_ROWS),
        _pictures(source / f"{data}-test.npz", _HELD_OUT_ROWS),
    )


def _pictures(path: Path, count: int) -> LabelledRows:
    x, y = load_images(path)
    return LabelledRows(x[:count], y[:count])


def _photographs(paths: list[Path]) -> LabelledRows:
    """The normalisation is undone, because triggers are defined on pixels."""
    mean, std = (np.array(each, np.float32)[:, None, None] for each in (clients.MEAN, clients.STD))
    x = np.stack([np.rint((clients.as_in_training(p) * std + mean) * 255) / 255 for p in paths])
    return LabelledRows(x, np.array(flowers.classes_of(paths)))
