"""The PNG files that the review's pages show."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image

from ...detector.preprocessing.pictures import unit_image
from ...detector.tensors import Array

THUMBNAIL_SIDE = 128
_MAP_SIDE = 320
_HEAT, _MOST_HEAT = (255, 60, 0), 0.75


def png(picture: Array, side: int | None = None) -> bytes:
    image = unit_image(picture)
    if side:
        image.thumbnail((side, side))
    return _encoded(image)


def mean_png(pictures: Sequence[Array]) -> bytes:
    """What the pictures share stays sharp, and the rest fades."""
    size = unit_image(pictures[0]).size
    mean = np.mean([np.asarray(unit_image(each).resize(size)) for each in pictures], axis=0)
    return png(np.atleast_3d(mean - mean.min()) / (np.ptp(mean) or 1), THUMBNAIL_SIDE)


def heat_png(picture: Array, heat: Array) -> bytes:
    """The picture in grey, under a colour that is as strong as `heat`, which spans 0..1."""
    grey = unit_image(picture).convert("L").convert("RGB")
    size = tuple(max(_MAP_SIDE * side // max(grey.size), 1) for side in grey.size)
    under = grey.resize((size[0], size[1]), Image.Resampling.NEAREST)
    mask = unit_image(_MOST_HEAT * heat[..., None]).resize(under.size, Image.Resampling.BILINEAR)
    return _encoded(Image.composite(Image.new("RGB", under.size, _HEAT), under, mask))


def _encoded(image: Image.Image) -> bytes:
    file = io.BytesIO()
    image.save(file, "PNG", compress_level=1)
    return file.getvalue()
