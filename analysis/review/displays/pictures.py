"""Show rows as pictures. An array that is none is drawn as a grey one."""

from collections.abc import Iterator
from itertools import product
from math import isqrt
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from ....detector.bundle.contents import Bundle
from ....detector.preprocessing.levels import to_levels
from ....detector.preprocessing.options import Preprocessing
from ....detector.preprocessing.pictures import PictureForm
from ....detector.tensors import Array
from ....toolkit.modalities.pictures.view import detail
from .base import COVER_GRID, Drawn, direction, part_of

_THUMBNAIL_SIDE, _PATTERN_SIDE = 16, 64
_FAR = 0.5
"""A row that lies this far beyond black or white is stretched, so that it can still be seen."""


class PictureDisplay(Drawn):
    kind, pattern_cells = "picture", 4

    def __init__(
        self,
        form: PictureForm | None,
        example: Array,
        levels: ArrayLike = (0, 1),
        *,
        bgr: bool = False,
    ) -> None:
        """`levels` are the values of black and of white, for all channels or for each."""
        self._form, self._bgr = form, bgr
        self._black, self._white = np.asarray(levels, float)
        height, width = self._planes(example).shape[:2]
        self._pattern_size = (min(width, _PATTERN_SIDE), min(height, _PATTERN_SIDE))

    @classmethod
    def of(cls, bundle: Bundle) -> Self:
        spec, gate = bundle.probe.model_spec.input, bundle.scorer.gate
        options = Preprocessing.from_json(bundle.preprocessing)
        form = PictureForm.of(spec, options.size)
        levels = np.array([gate.fitted_low, gate.fitted_high])
        if form and options.sets_levels:
            ends = np.array([[0], [1]]).repeat(form.channels, axis=1)
            levels = to_levels(options, ends, 1, spec.dtype, 1)
        return cls(form, bundle.self_test.rows.x[0], levels, bgr=options.bgr)

    def picture(self, x: Array) -> Array:
        unit = (self._planes(x.astype(np.float64)) - self._black) / (self._white - self._black)
        if unit.min() < -_FAR or unit.max() > 1 + _FAR:
            unit = (unit - unit.min()) / (np.ptp(unit) or 1)
        return np.asarray(unit[..., 2::-1] if self._bgr else unit).clip(0, 1)

    def signature(self, x: Array) -> Array:
        """The steps between neighbours in a thumbnail, since many pictures share their shading."""
        return direction(np.diff(self._grey(x, (_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))).ravel())

    def pattern(self, x: Array, prediction: int) -> Array:
        fine = detail(self._grey(x, self._pattern_size)[None, None]).ravel()
        return np.asarray((255 * fine).round().clip(-127, 127), np.int8)

    def covered(self, x: Array) -> Iterator[tuple[tuple[slice, slice], Array]]:
        """Each window of 2 by 2 cells is painted in the colour of what lies around it."""
        height, width = self._planes(x).shape[:2]
        for row, column in product(range(COVER_GRID - 1), repeat=2):
            planes = self._planes(changed := x.copy())
            window = part_of(height, row, row + 2), part_of(width, column, column + 2)
            around = planes[
                part_of(height, row - 1, row + 3), part_of(width, column - 1, column + 3)
            ]
            planes[window] = np.median(around, axis=(0, 1))
            yield (slice(row, row + 2), slice(column, column + 2)), changed

    def _planes(self, x: Array) -> Array:
        """A view of the row as [height, width, channels]."""
        form = self._form
        if form and form.axis:
            return np.moveaxis(x, 0, 2) if form.axis == 1 else x
        if form and form.flat:
            return x.reshape(*form.size, 1)
        if x.squeeze().ndim > 1:
            return x.reshape(-1, x.squeeze().shape[-1], 1)
        lines = max(n for n in range(1, isqrt(x.size) + 1) if x.size % n == 0)
        return x.reshape(lines, -1, 1)

    def _grey(self, x: Array, size: tuple[int, int]) -> Array:
        grey = Image.fromarray(self.picture(x).mean(axis=2).astype(np.float32))
        return np.asarray(grey.resize(size, Image.Resampling.BOX))
