"""Give a model the rows of an array, in its own layout and dtype."""

from collections.abc import Sequence
from dataclasses import replace
from math import isqrt, prod
from types import EllipsisType

import numpy as np
from PIL import Image

from ...detector.batch import Batch
from ...detector.errors import InputError
from ...detector.preprocessing.levels import describe_levels, to_levels
from ...detector.preprocessing.options import Preprocessing
from ...detector.preprocessing.pictures import PictureForm, as_image
from ...detector.preprocessing.resizing import Framing
from ...detector.preprocessing.sound import SoundForm
from ...detector.tensors import FREE, TEXT, Array, TensorSpec
from ..modalities import Pictures, Sound
from .readers.array_views import ArrayView
from .readers.sources import ArraySource, RowArray

_MAX_STRETCH = 3


class ArrayRows:
    """uint8 is taken for pixels and int16 for sound. Other numbers keep their values."""

    def __init__(
        self, source: ArraySource, inputs: Sequence[TensorSpec], preprocessing: Preprocessing
    ) -> None:
        self._source, self.preprocessing = source, preprocessing
        # DATA has its rows first, wherever the model has them.
        self._inputs = inputs = [replace(spec, axis=0) for spec in inputs]
        spec, x = inputs[0], source.x
        if spec.parts and spec.parts[1].name in source.others:
            x = _JoinedColumns([x, *(source.others[part.name] for part in spec.parts[1:])], spec)
            self._source = replace(source, x=x)
        self.has_names = isinstance(source.x, ArrayView) or source.numbers is not None
        if x.dtype.kind not in "biuf":
            raise InputError(f"the rows have dtype {x.dtype}; save plain numbers")
        if len(x.shape) < 2 or not prod(x.shape):
            raise InputError(spec.shape_problem(x.shape) or "the data has no rows")
        self.step = prod(x.shape[1:])
        self._scaled = x.dtype.name != spec.dtype
        self.is_sound = x.dtype.name == "int16" and SoundForm.of(spec, ()) is not None
        self.is_pixels = x.dtype.name == "uint8" and (
            preprocessing.sets_levels or len(spec.row_shape) > 1 or _could_be_pixels(x.shape[1:])
        )
        self.modality = Sound if self.is_sound else Pictures if self.is_pixels else None
        self._sound = SoundForm.of(spec, preprocessing.size) if self.is_sound else None
        self._picture = PictureForm.of(spec, preprocessing.size if self.is_pixels else ())
        self.resizes = False
        """It is set once a row has been resized."""
        shape, form = self.read(np.arange(1)).x.shape[1:], self._picture
        if (
            form
            and form.axis
            and FREE in form.size
            and not (preprocessing.size or SoundForm.of(spec, ()))
        ):
            # Images that come later are resized to what the bundle has seen.
            self.preprocessing = replace(
                preprocessing, size=shape[1:] if form.axis == 1 else shape[:2]
            )

    def __len__(self) -> int:
        return len(self._source.x)

    def name(self, row: int) -> str:
        x, numbers = self._source.x, self._source.numbers
        return (
            x.name(row)
            if isinstance(x, ArrayView)
            else str(row if numbers is None else numbers[row])
        )

    def describe(self) -> str:
        if not (self._scaled and (self.is_pixels or self.is_sound)):
            return self._source.description or "arrays, with their values as they are"
        what = "16-bit sound" if self.is_sound else "8-bit values"
        if self.is_pixels and self._picture:
            framing = Framing.of(self.preprocessing) if self.resizes else None
            what = self._picture.describe(framing, bgr=self.preprocessing.bgr)
        levels = describe_levels(self.preprocessing, self._inputs[0].dtype, sound=self.is_sound)
        return f"{what} {levels}"

    def original(self, row: int) -> Image.Image | None:
        """A row of pixels at its own size, if it has the shape of a picture."""
        image = as_image(self._source.x[np.array([row])][0])
        return image and image.convert("RGB")

    def read(self, rows: Array, framings: Sequence[Framing] = ()) -> Batch:
        """`framings` has one for each row, if they are not to have the conversion's."""
        framings = framings or [Framing.of(self.preprocessing)] * len(rows)
        (guarded, *rest), given = self._inputs, self._source.others
        x = self._arranged(self._source.x[rows], guarded, framings)
        if self._scaled and self.is_pixels:
            axis = self._picture.axis if self._picture else None
            x = to_levels(self.preprocessing, x, 255, guarded.dtype, axis)
        elif self._scaled and self.is_sound:
            x = to_levels(self.preprocessing, x, 2**15, guarded.dtype, None, sound=True)
        others = {s.name: self._other(given[s.name], s, rows) for s in rest if s.name in given}
        return Batch(_cast(x, guarded, rows), others)

    def _arranged(self, x: Array, spec: TensorSpec, framings: Sequence[Framing]) -> Array:
        form = self._sound or self._picture
        wanted = replace(spec, row_shape=form.row_shape) if form else spec
        if (moved := rearranged(x, wanted)) is not None:
            return moved
        if self._sound and x.ndim == 2:
            return np.stack([self._sound.samples(row[:, None]) for row in x])
        if self.is_pixels and self._picture and all(images := [as_image(row) for row in x]):
            # So long a strip is more likely an array that has its rows last.
            height, width = self._picture.size
            first = images[0]
            if (
                first
                and 1 / _MAX_STRETCH < first.width * height / (first.height * width) < _MAX_STRETCH
            ):
                self.resizes, framed = True, zip(images, framings, strict=True)
                return np.stack(
                    [self._picture.pixels(image, how) for image, how in framed if image]
                )
        if problem := spec.shape_problem((len(self), *x.shape[1:])):
            raise InputError(problem)
        return x

    def _other(self, array: RowArray, spec: TensorSpec, rows: Array) -> Array:
        """One entry for each row, or one for all of them."""
        if array.shape[:1] == (len(self),):
            value = array[rows]
        elif spec.takes(array.shape):
            value = np.broadcast_to(array[...], (len(rows), *array.shape))
        else:
            value = None
        if value is None or (value := rearranged(value, spec)) is None:
            raise InputError(
                f"'{spec.name}' has shape {list(array.shape)}; give it the data's {len(self)} "
                f"rows first, and then {list(spec.row_shape)}"
            )
        return _cast(value, spec, rows)


class _JoinedColumns:
    """The arrays of a model's columns, as the one input that nccr has joined them into."""

    def __init__(self, columns: Sequence[RowArray], spec: TensorSpec) -> None:
        self._columns, self._spec = columns, spec
        self.dtype, self.shape = np.dtype(spec.dtype), (len(columns[0]), len(columns))
        for part, column in zip(spec.parts, columns, strict=True):
            if column.shape not in (self.shape[:1], (len(self), 1)):
                raise InputError(
                    f"'{part.name}' has shape {list(column.shape)}; give it one value for each of "
                    f"the data's {len(self)} rows"
                )

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Array | slice | EllipsisType) -> Array:
        numbers = rows if isinstance(rows, np.ndarray) else np.arange(len(self))[rows]
        pairs = zip(self._spec.parts, self._columns, strict=True)
        return self._spec.joined({p.name: _cast(own[numbers], p, numbers) for p, own in pairs})


def _could_be_pixels(row: tuple[int, ...]) -> bool:
    """A flat row that is no square, in grey or in colour, is a table's."""
    return len(row) > 1 or any(isqrt(row[0] // n) ** 2 * n == row[0] for n in (1, 3))


def rearranged(x: Array, spec: TensorSpec) -> Array | None:
    """`x` with its channel axis moved, added or dropped, or flattened, so that `spec` takes it."""
    shape, wanted = x.shape[1:], spec.row_shape
    options = [x, np.moveaxis(x, -1, 1), np.moveaxis(x, 1, -1)] if shape else [x]
    sizes = [size for size in shape if size != 1]
    if len(sizes) == sum(size != 1 for size in wanted):
        options.append(x.reshape(len(x), *(1 if size == 1 else sizes.pop(0) for size in wanted)))
    # Colour could have been flattened in either order, so only grey is folded up again.
    folds = sum(size != 1 for size in wanted) <= (2 if len(shape) == 1 else 1)
    if folds and FREE not in wanted and prod(shape) == prod(wanted):
        options.append(x.reshape(len(x), *wanted))
    return next((option for option in options if spec.takes(option.shape[1:])), None)


def _cast(x: Array, spec: TensorSpec, rows: Array) -> Array:
    if spec.dtype == TEXT:
        return spec.validate(x)
    if x.dtype.kind not in "biuf":
        raise InputError(f"'{spec.name}' has dtype {x.dtype}; save plain numbers")
    with np.errstate(all="ignore"):
        cast = np.ascontiguousarray(x, spec.dtype)
    floats = cast.dtype.kind == "f"
    good = (np.isfinite(cast) if floats else cast == x).reshape(len(x), -1).all(axis=1)
    if not good.all():
        fault = "NaN or infinity" if floats else f"values that {spec.dtype} cannot hold"
        raise InputError(
            f"input '{spec.name}' has {fault} in row {rows[~good][0]}; "
            + (
                "mend or drop such rows"
                if floats
                else f"scale the data and save it as {spec.dtype}"
            )
        )
    return cast
