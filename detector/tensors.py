"""What a model's tensors look like, and the check that a batch fits its input."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import InputError

Array = NDArray[Any]

FREE = -1
"""The size of an axis that the model leaves open."""
TEXT = "object"
"""The dtype of a tensor of text."""
MAX_CATEGORY_LENGTH = 256
MAX_COLUMNS = 500
"""A flat row with more values than this is not guarded as a table's."""


@dataclass(frozen=True)
class TensorSpec:
    """An input or output. `row_shape` leaves the batch axis out."""

    name: str
    dtype: str
    row_shape: tuple[int, ...]
    axis: int | None = 0
    """Where the batch axis is, if there is one. An LSTM's state has it second."""
    parts: tuple["TensorSpec", ...] = ()
    """For a model with an input for each column, the inputs that were joined into this one."""

    @property
    def could_be_a_table(self) -> bool:
        return len(self.row_shape) == 1 and 0 < self.row_shape[0] <= MAX_COLUMNS

    @property
    def shape(self) -> tuple[int, ...]:
        if self.axis is None:
            return self.row_shape
        return (*self.row_shape[: self.axis], FREE, *self.row_shape[self.axis :])

    @property
    def shape_text(self) -> str:
        sizes = (
            "n" if axis == self.axis else "?" if size == FREE else str(size)
            for axis, size in enumerate(self.shape)
        )
        return f"[{', '.join(sizes)}]"

    def __str__(self) -> str:
        return f"{self.name}: {self.dtype} {self.shape_text}"

    def to_rows(self, value: Array) -> Array:
        """The model's tensor with its rows first. Without a batch axis it is one row."""
        if self.axis == 0:
            return value
        return value[None] if self.axis is None else np.moveaxis(value, self.axis, 0)

    def from_rows(self, rows: Array) -> Array:
        """Undo `to_rows`. Several rows of a tensor without a batch axis stay stacked."""
        if self.axis is None:
            return rows[0, ...] if len(rows) == 1 else rows
        return np.moveaxis(rows, 0, self.axis) if self.axis else rows

    def joined(self, values: Mapping[str, Array]) -> Array:
        """This input, from the values of its `parts`."""
        return np.column_stack([values[part.name] for part in self.parts]).astype(self.dtype)

    def as_sent(self, value: Array) -> dict[str, Array]:
        """This input as clients send it. It undoes `joined`."""
        if not self.parts:
            return {self.name: value}
        return {
            part.name: column.astype(part.dtype).reshape(part.shape)
            for part, column in zip(self.parts, value.T, strict=True)
        }

    def validate(self, x: object) -> Array:
        """Return `x` if it is a non-empty, finite batch of this dtype and shape."""
        if not isinstance(x, np.ndarray):
            raise InputError(
                f"input '{self.name}' must be a NumPy array of shape {self.shape_text}, "
                f"not {type(x).__name__}; convert it with numpy.asarray"
            )
        if self.dtype == TEXT and x.dtype.kind in "OSTU" and not self.shape_problem(x.shape):
            return self._as_text(x)
        if x.dtype != self.dtype and not (self.dtype == TEXT and x.dtype.kind in "STU"):
            shape = self.shape_problem(x.shape)
            raise InputError(
                f"input '{self.name}' has dtype {x.dtype}, but the model takes "
                + ("text" if self.dtype == TEXT else self.dtype)
                + "; convert it, scaled as in the model's training"
                + (f". Also, {shape}" if shape else "")
            )
        if problem := self.shape_problem(x.shape):
            raise InputError(problem)
        finite = np.isfinite(x)
        if np.count_nonzero(finite) < x.size:
            by_row = self.to_rows(np.asarray(finite))
            rows = np.flatnonzero(~by_row.reshape(len(by_row), -1).all(axis=1))
            raise InputError(
                f"input '{self.name}' has NaN or infinity in {len(rows)} of {len(by_row)} rows, "
                f"first in row {rows[0]}; mend or drop those rows"
            )
        return x

    def shape_problem(self, shape: tuple[int, ...]) -> str | None:
        if self.axis == 0 and shape[:1] == (0,):
            return f"input '{self.name}' is an empty batch; give at least one row"
        if self.takes(shape[1:]) if self.axis == 0 and shape else _fits(shape, self.shape):
            return None
        return (
            f"input '{self.name}' has shape {list(shape)}, but the model takes "
            f"{self.shape_text}; {self._shape_remedy(shape)}"
        )

    def takes(self, row: tuple[int, ...]) -> bool:
        return _fits(row, self.row_shape)

    def _as_text(self, x: Array) -> Array:
        """Every value of NumPy's text takes the room of the longest, and loses a final NUL."""
        try:
            texts = [v.decode() if isinstance(v, bytes) else v for v in x.ravel().tolist()]
        except UnicodeDecodeError as error:
            raise InputError(f"input '{self.name}' must hold UTF-8 text") from error
        if not all(
            isinstance(text, str) and len(text) <= MAX_CATEGORY_LENGTH and "\0" not in text
            for text in texts
        ):
            raise InputError(
                f"input '{self.name}' must hold text of at most {MAX_CATEGORY_LENGTH} characters "
                "in every row, without NUL"
            )
        return np.array(texts, str).reshape(x.shape)

    def _shape_remedy(self, shape: tuple[int, ...]) -> str:
        row = shape[1:]
        if self.axis == 0:
            if self.takes(shape):
                return "add a batch axis with x[None]"
            if self.takes(row[-1:] + row[:-1]):
                return "put the channels first with numpy.moveaxis(x, -1, 1)"
            if self.takes(row[1:] + row[:1]):
                return "put the channels last with numpy.moveaxis(x, 1, -1)"
            if self.takes((1, *row)):
                return "add a channel axis with x[:, None]"
        return "resize or reshape the rows to match"


def as_sent(inputs: Sequence[TensorSpec]) -> tuple[TensorSpec, ...]:
    """A model's inputs as its own file has them, and so as clients send them."""
    return (*(inputs[0].parts or inputs[:1]), *inputs[1:])


def _fits(shape: tuple[int, ...], wanted: tuple[int, ...]) -> bool:
    return (shape == wanted and FREE not in shape) or (
        len(shape) == len(wanted)
        and all(
            got > 0 if want == FREE else got == want
            for got, want in zip(shape, wanted, strict=True)
        )
    )


def fit_to(values: Array, shape: tuple[int, ...]) -> Array:
    """Tile or crop the last axes of `values` to `shape`."""
    for axis, size in enumerate(shape, values.ndim - len(shape)):
        if values.shape[axis] != size:
            values = values.take(np.arange(size) % values.shape[axis], axis)
    return values
