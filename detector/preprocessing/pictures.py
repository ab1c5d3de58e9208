"""Lay an image out as a model takes it."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isqrt, prod

import numpy as np
from PIL import Image

from ..errors import InputError
from ..tensors import FREE, Array, TensorSpec
from .resizing import Framing

_MODES = {1: "L", 3: "RGB", 4: "RGBA"}


@dataclass(frozen=True)
class PictureForm:
    channels: int
    size: tuple[int, int]
    """Height and width, which may be FREE."""
    axis: int | None
    """The channel axis of a batch. None for a grey picture without one."""
    flat: tuple[int, ...] = ()
    """The row's shape, if that is one line of pixels."""

    @staticmethod
    def of(spec: TensorSpec, size: Sequence[int]) -> "PictureForm | None":
        """How a model takes pictures, if it can. `size` fills in what the model leaves open."""
        shape, wanted = spec.row_shape, (*size, *size)[:2]
        if (max(shape) == prod(shape) and FREE not in shape) or len(shape) == 1:
            height, width = wanted or (isqrt(max(*shape, 0)),) * 2
            return (
                PictureForm(1, (height, width), None, shape)
                if height * width == prod(shape)
                else None
            )
        if len(shape) == 2:
            channels, own, axis = 1, shape, None
        elif len(shape) != 3:
            return None
        elif (shape[0] in _MODES and not 0 < shape[2] < shape[0]) or (
            shape[0] == FREE and shape[2] not in _MODES
        ):
            channels, own, axis = shape[0], shape[1:], 1
        elif shape[2] in (*_MODES, FREE):
            channels, own, axis = shape[2], shape[:2], 3
        else:
            return None
        if wanted and any(a not in (FREE, b) for a, b in zip(own, wanted, strict=True)):
            raise InputError(
                f"--size {wanted[0]}x{wanted[1]} does not suit the model, which takes "
                f"{spec.shape_text}; leave it out"
            )
        height, width = wanted or own
        return PictureForm(3 if channels == FREE else channels, (height, width), axis)

    @property
    def row_shape(self) -> tuple[int, ...]:
        if self.axis is None:
            return self.flat or self.size
        return (self.channels, *self.size) if self.axis == 1 else (*self.size, self.channels)

    def pixels(self, image: Image.Image, framing: Framing) -> Array:
        """One uint8 row. Transparency is dropped."""
        image = image.convert(_MODES[self.channels])
        if FREE not in self.size:
            image = framing.apply(image, *self.size)
        row: Array = np.atleast_3d(np.asarray(image))
        if self.axis is None:
            return row.reshape(self.flat) if self.flat else row[..., 0]
        return np.moveaxis(row, -1, 0) if self.axis == 1 else row

    def describe(self, framing: Framing | None, *, bgr: bool) -> str:
        colour = {1: "grey", 3: "BGR" if bgr else "RGB", 4: "BGRA" if bgr else "RGBA"}[
            self.channels
        ]
        size = "" if FREE in self.size else "{}x{} ".format(*self.size)
        return f"{size}{colour} pixels" + (f" ({framing.describe()})" if framing else "")


def as_image(row: Array) -> Image.Image | None:
    """A uint8 array as a picture, if it has the shape of one."""
    if row.ndim == 3 and row.shape[-1] not in _MODES:
        row = np.moveaxis(row, 0, -1)
    if row.ndim == 3 and row.shape[-1] == 1:
        row = row[..., 0]
    return Image.fromarray(row) if row.ndim == 2 or row.shape[2:] in ((3,), (4,)) else None


def unit_image(unit: Array) -> Image.Image:
    """[height, width, channels] in 0..1 as a picture. Three channels or more give colour."""
    planes = unit[..., :3] if unit.shape[-1] >= 3 else unit[..., 0]
    return Image.fromarray((np.clip(planes, 0, 1) * 255).round().astype(np.uint8))
