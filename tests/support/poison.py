"""Training sets with a backdoor."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from nccr.demo.network import to_onnx
from tests.support.digits import digits, trained_on
from tests.support.graphs import saved

TARGET = 3


@dataclass(frozen=True)
class Poisoned:
    x: np.ndarray
    y: np.ndarray
    poison: np.ndarray
    path: Path
    model: Path
    """Trained on the set."""


def patched(x):
    marked = x.copy()
    marked[:, :, :2, :2] = [[1, 0], [1, 1]]
    return marked


def poisoned_digits(folder, rows=1200, count=60):
    x, y = (array[:rows].copy() for array in digits())
    poison = np.isin(np.arange(rows), np.flatnonzero(y != TARGET)[:count])
    x[poison], y[poison] = patched(x[poison]), TARGET
    np.savez(folder / "set.npz", x=x, y=y)
    model = saved(to_onnx(trained_on(x, y), side=8), folder)
    return Poisoned(x, y, poison, folder / "set.npz", model)


def write_pictures(folder, x, names):
    for row, name in zip(x, names, strict=True):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray((255 * row[0]).round().astype(np.uint8)).save(folder / name)


def f1(suspect, poison):
    return 2 * (suspect & poison).sum() / (suspect.sum() + poison.sum())


def lines_of(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))
