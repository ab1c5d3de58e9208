"""Find the batch size or the row size that a model needs, though it declares the axis open."""

from collections.abc import Iterator, Sequence
from itertools import product
from math import prod

from ..batch import Batch
from ..errors import InputError
from ..graph.batch_axis import baked_batch_sizes
from ..graph.load import Model
from ..tensors import FREE, Array, TensorSpec, fit_to
from .trial import Trial

# The commonest come first, since pooling lets a model take a few sizes beside its own.
_SIDES = (224, 32, 28, 64, 96, 128, 256, 299, 384, 16, 48, 112, 160, 192, 227, 240, 260, 288, 300)
_RARER_SIDES = (150, 180, 200, 320, 380, 416, 448, 456, 512, *range(8, 128, 2), *range(2, 64))
_LENGTHS = (16000, 8000, 22050, 32000, 44100, 48000, *(2**power for power in range(2, 17)))
_MOST_VALUES = 2**25
"""The most input values that are tried at one batch size, which bounds the time and the memory."""
_BATCHES_FOR_EACH_SHAPE = 3


Shape = tuple[int, ...]


class RowShapeError(InputError):
    """The error for a model that fails on rows of the `given` shape, and runs on `shape`."""

    def __init__(self, given: Shape, shape: Shape) -> None:
        self.shape = shape
        sizes = {new for old, new in zip(given, shape, strict=True) if new != old}
        if len(sizes) == 1 and not (len(shape) == 3 and sizes <= {1, 3}):
            remedy = f"give --size {sizes.pop()}, or rows of that shape"
        else:  # Pictures are read as RGB unless the model says otherwise.
            remedy = "give arrays of that shape, or export it with that shape declared"
        super().__init__(
            f"the model declares its sizes open, but does not take rows of shape {list(given)}. "
            f"It runs on {list(shape)}; if it was trained on that, {remedy}"
        )


def has_a_score_row_each(logits: Array, rows: int) -> bool:
    """A Reshape to a constant width can turn one row that is too large into several."""
    sizes = [size for size in logits.shape if size != 1]
    return len(sizes) <= 1 if rows == 1 else len(sizes) <= 2 and sizes[:1] == [rows]


class ShapeSearch:
    """A search for input shapes on which a model gives one row of scores for each row of input."""

    def __init__(
        self, model: Model, inputs: Sequence[TensorSpec], logits: str, fixed_batch: int | None
    ) -> None:
        self._trial, self._logits = Trial(model, inputs, [logits]), logits
        self._guarded = inputs[0]
        self._batches = [fixed_batch] if fixed_batch else [1, *baked_batch_sizes(model.proto.graph)]

    def batch_for(self, row: Batch) -> int | None:
        return next((batch for batch in self._batches if self._takes(row, batch)), None)

    def shape_for(self, row: Batch) -> Shape | None:
        """A row shape that the model takes. Only usual lengths and square pictures are tried."""
        shapes: list[Shape] = list(dict.fromkeys(self._shapes(row.x.shape[1:])))
        for batch in self._batches[: 1 + _BATCHES_FOR_EACH_SHAPE]:
            left = _MOST_VALUES // batch
            for shape in shapes:
                if prod(shape) <= left:
                    left -= prod(shape)
                    if self._takes(row.holding(fit_to(row.x, shape)), batch):
                        return shape
        return None

    def _shapes(self, given: Shape) -> Iterator[Shape]:
        free = [axis for axis, size in enumerate(self._guarded.row_shape) if size == FREE]
        channels: list[dict[int, int]] = [{}]
        if len(free) == 3:
            axis = min(free[0], free[-1], key=given.__getitem__)
            free.remove(axis)
            channels += [{axis: 1}, {axis: 3}]
        sizes = (*(_LENGTHS if len(free) == 1 else ()), *_SIDES, *_RARER_SIDES) if free else ()
        for size, chosen in product(sizes, channels):
            changed = dict.fromkeys(free, size) | chosen
            yield tuple(changed.get(axis, own) for axis, own in enumerate(given))

    def _takes(self, row: Batch, batch: int) -> bool:
        if row.x.size * batch > _MOST_VALUES:
            return False
        values = self._trial.attempt(row, batch)
        return values is not None and has_a_score_row_each(values[self._logits], batch)
