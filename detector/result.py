"""What `Detector.check` returns."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .tensors import Array


@dataclass(frozen=True, eq=False, kw_only=True)
class Result:
    """The model's answer and the verdict. Every array has one entry for each row."""

    outputs: dict[str, Array]
    """The model's own outputs, by name."""
    prediction: NDArray[np.int64]
    """The index of the winning class."""
    flagged: NDArray[np.bool_]
    """True where `p_value` is at most the detector's false-alarm rate."""
    p_value: NDArray[np.float64]
    """In (0, 1]; lower is stranger. The share of clean rows that look at least this strange."""
    reason: NDArray[np.str_]
    """Why a row was flagged, such as "adversarial"; "" if it was not. More names may come."""
    logits: Array
    """[rows, classes]: the class scores before any Softmax, Sigmoid or ArgMax."""
    second_opinion: NDArray[np.int64]
    """The class that the bundle's second opinion gives the row, or -1 if none was asked."""
    columns: NDArray[np.object_]
    """For a table's flagged row, a tuple of the columns that made it so. Otherwise it is empty."""

    def __len__(self) -> int:
        return len(self.flagged)


_COLUMNS = ("prediction", "flagged", "p_value", "reason", "logits", "second_opinion", "columns")


def join(parts: Sequence[Result]) -> Result:
    if len(parts) == 1:
        return parts[0]
    return Result(
        outputs={k: np.concatenate([part.outputs[k] for part in parts]) for k in parts[0].outputs},
        **{name: np.concatenate([getattr(part, name) for part in parts]) for name in _COLUMNS},
    )


def split(result: Result, sizes: Iterable[int]) -> Iterator[Result]:
    start = 0
    for size in sizes:
        rows = slice(start, start + size)
        yield Result(
            outputs={name: value[rows] for name, value in result.outputs.items()},
            **{name: getattr(result, name)[rows] for name in _COLUMNS},
        )
        start += size
