"""Decode images, and lay them out as a model takes them."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from math import isqrt, prod
from typing import IO

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from ...detector.errors import InputError
from ...detector.tensors import FREE, Array, TensorSpec
from .sources import UnreadableError

MAX_PIXELS = 64_000_000

_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
# Pillow would hand some other formats to outside programs.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF")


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

    def pixels(self, image: Image.Image) -> Array:
        """One uint8 row. The image is stretched to the size, and transparency is dropped."""
        image = image.convert(_MODES[self.channels])
        if FREE not in self.size:
            image = image.resize(self.size[::-1], Image.Resampling.BILINEAR)
        row: Array = np.atleast_3d(np.asarray(image))
        if self.axis is None:
            return row.reshape(self.flat) if self.flat else row[..., 0]
        return np.moveaxis(row, -1, 0) if self.axis == 1 else row

    def describe(self, *, bgr: bool) -> str:
        colour = {1: "grey", 3: "BGR" if bgr else "RGB", 4: "BGRA" if bgr else "RGBA"}[
            self.channels
        ]
        size = "" if FREE in self.size else "{}x{} ".format(*self.size)
        return f"{size}{colour} pixels"


def decode_image(file: IO[bytes]) -> Image.Image:
    """Upright, with eight bits a channel. The size is checked before any pixel is decoded."""
    too_large = UnreadableError(f"over the limit of {MAX_PIXELS // 10**6} million pixels")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Pillow remarks on odd metadata.
        try:
            image: Image.Image = Image.open(file, formats=_FORMATS)
        except UnidentifiedImageError as error:
            raise UnreadableError("not an image, or damaged") from error
        except Image.DecompressionBombError as error:
            raise too_large from error
        if image.width * image.height > MAX_PIXELS:
            raise too_large
        image = ImageOps.exif_transpose(image)
        if image.mode == "P" or image.has_transparency_data:
            image = _with_alpha(image)
    if image.mode[0] not in "IF":
        return image
    # Pillow would clip these at 255, where they must be scaled.
    deep = np.asarray(image, np.float32)
    ranges = (65535,) if image.mode.startswith("I;16") else (1, 255, 65535)
    full = next((top for top in ranges if deep.max() <= top), 65535)
    return Image.fromarray((deep * (255 / full)).round().clip(0, 255).astype(np.uint8))


def _with_alpha(image: Image.Image) -> Image.Image:
    """A drawing in one colour on nothing would be blank without its alpha, so it gets a ground."""
    if image.mode.startswith("I"):
        return image
    image = image.convert("RGBA")
    pixels = np.asarray(image).reshape(-1, 4)
    if np.ptp(pixels[:, :3], axis=0).any() or not np.ptp(pixels[:, 3]):
        return image
    ground = "black" if pixels[0, :3].mean() > 127 else "white"
    return Image.alpha_composite(Image.new("RGBA", image.size, ground), image)


def as_image(row: Array) -> Image.Image | None:
    """A uint8 array as a picture, if it has the shape of one."""
    if row.ndim == 3 and row.shape[-1] not in _MODES:
        row = np.moveaxis(row, 0, -1)
    if row.ndim == 3 and row.shape[-1] == 1:
        row = row[..., 0]
    return Image.fromarray(row) if row.ndim == 2 or row.shape[2:] in ((3,), (4,)) else None
