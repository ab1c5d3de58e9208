"""Find the batch size or the row size that a model needs, though it declares the axis open."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from ..batch import Batch
from ..errors import InputError
from ..graph.batch_axis import baked_batch_sizes
from ..graph.load import Model
from ..tensors import FREE, Array, TensorSpec, fit_to
from .trial import Trial

# The commonest come first, since pooling lets a model take a few sizes beside its own.
_SIDES = (224, 32, 28, 64, 96, 128, 256, 299, 384, 16, 48, 112, 160, 192, 227, 240, 260, 288, 300)
_MORE_SIDES = (150, 180, 200, 320, 380, 416, 448, 456, 512, *range(8, 128, 4), *range(2, 64))
_LENGTHS = (16000, 8000, 22050, 32000, 44100, 48000, *(2**power for power in range(2, 17)))
_MOST_VALUES = 2**25
"""In one trial's input, which bounds its time and memory."""
_BATCHES_FOR_EACH_SIZE = 2


class RowSizeError(InputError):
    """The model does not take rows of this size. `size` is one that it does take."""

    def __init__(self, message: str, size: int) -> None:
        super().__init__(message)
        self.size = size


def has_a_score_row_each(logits: Array, rows: int) -> bool:
    """A Reshape to a constant width can turn one row that is too large into several."""
    sizes = [size for size in logits.shape if size != 1]
    return len(sizes) <= 1 if rows == 1 else len(sizes) <= 2 and sizes[:1] == [rows]


class ShapeSearch:
    """Trial runs on a model that did not give one row of scores for one row of input."""

    def __init__(
        self, model: Model, inputs: Sequence[TensorSpec], logits: str, fixed_batch: int | None
    ) -> None:
        self._trial, self._logits = Trial(model, inputs, [logits]), logits
        self._guarded = inputs[0]
        self._batches = [fixed_batch] if fixed_batch else [1, *baked_batch_sizes(model.proto.graph)]

    def batch_for(self, row: Batch) -> int | None:
        return next((batch for batch in self._batches if self._takes(row, batch)), None)

    def size_for(self, row: Batch) -> int | None:
        """A length, or a square picture's side."""
        batches = self._batches[: 1 + _BATCHES_FOR_EACH_SIZE]
        for size, resized in self._resized(row):
            if any(self._takes(resized, batch) for batch in batches):
                return size
        return None

    def _resized(self, row: Batch) -> Iterator[tuple[int, Batch]]:
        shape = row.x.shape[1:]
        free = [axis for axis, size in enumerate(self._guarded.row_shape) if size == FREE]
        if len(free) == 3:  # The channels are first or last.
            free.remove(min(free[0], free[-1], key=shape.__getitem__))
        sides = chain(_SIDES, _MORE_SIDES)
        for size in dict.fromkeys(chain(_LENGTHS, sides) if len(free) == 1 else sides):
            wanted = tuple(size if axis in free else own for axis, own in enumerate(shape))
            if free and np.prod(wanted) <= _MOST_VALUES:
                yield size, row.holding(fit_to(row.x, wanted))

    def _takes(self, row: Batch, batch: int) -> bool:
        if row.x.size * batch > _MOST_VALUES:
            return False
        values = self._trial.attempt(row, batch)
        return values is not None and has_a_score_row_each(values[self._logits], batch)
