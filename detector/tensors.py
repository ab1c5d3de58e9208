"""What a model's tensors look like, and the check that a batch fits its input."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import InputError

Array = NDArray[Any]

FREE = -1
"""The size of an axis that the model leaves open."""


@dataclass(frozen=True)
class TensorSpec:
    """A batched tensor. `row_shape` leaves the batch axis out."""

    name: str
    dtype: str
    row_shape: tuple[int, ...]

    @property
    def shape_text(self) -> str:
        sizes = ("?" if size == FREE else str(size) for size in self.row_shape)
        return f"[{', '.join(['n', *sizes])}]"

    def __str__(self) -> str:
        return f"{self.name}: {self.dtype} {self.shape_text}"

    def validate(self, x: object) -> None:
        """Raise `InputError` unless `x` is a non-empty, finite batch of this dtype and shape."""
        if not isinstance(x, np.ndarray):
            raise InputError(
                f"input '{self.name}' must be a NumPy array of shape {self.shape_text}, "
                f"not {type(x).__name__}; convert it with numpy.asarray"
            )
        if x.dtype != self.dtype:
            shape = self.shape_problem(x.shape)
            raise InputError(
                f"input '{self.name}' has dtype {x.dtype}, but the model takes {self.dtype}; "
                "convert it, scaled as in the model's training"
                + (f". Also, {shape}" if shape else "")
            )
        if problem := self.shape_problem(x.shape):
            raise InputError(problem)
        finite = np.isfinite(x)
        if np.count_nonzero(finite) < x.size:
            rows = np.flatnonzero(~finite.reshape(len(x), -1).all(axis=1))
            raise InputError(
                f"input '{self.name}' has NaN or infinity in {len(rows)} of {len(x)} rows, "
                f"first in row {rows[0]}; mend or drop those rows"
            )

    def shape_problem(self, shape: tuple[int, ...]) -> str | None:
        if shape[:1] == (0,):
            return f"input '{self.name}' is an empty batch; give at least one row"
        if self._fits(shape[1:]):
            return None
        return (
            f"input '{self.name}' has shape {list(shape)}, but the model takes "
            f"{self.shape_text}; {self._shape_remedy(shape)}"
        )

    def _fits(self, row: tuple[int, ...]) -> bool:
        return row == self.row_shape or (
            len(row) == len(self.row_shape)
            and all(
                got == want or (want == FREE and got > 0)
                for got, want in zip(row, self.row_shape, strict=True)
            )
        )

    def _shape_remedy(self, shape: tuple[int, ...]) -> str:
        row = shape[1:]
        if self._fits(shape):
            return "add a batch axis with x[None]"
        if self._fits(row[-1:] + row[:-1]):
            return "put the channels first with numpy.moveaxis(x, -1, 1)"
        if self._fits(row[1:] + row[:1]):
            return "put the channels last with numpy.moveaxis(x, 1, -1)"
        if self._fits((1, *row)):
            return "add a channel axis with x[:, None]"
        return "resize or reshape the rows to match"
