"""Harmless changes to one picture, which is [height, width, channels] in 0..1."""

import io

import numpy as np
import scipy
from PIL import Image

from ....detector.tensors import Array


def blur(picture: Array, radius: float) -> Array:
    blurred: Array = scipy.ndimage.gaussian_filter(picture, radius, axes=(0, 1))
    return blurred


def shift(picture: Array, down: int, right: int) -> Array:
    moved: Array = scipy.ndimage.shift(picture, (down, right, 0), order=0, mode="nearest")
    return moved


def rescale(picture: Array, factor: float) -> Array:
    """Shrink it, and enlarge it again."""
    height, width = picture.shape[:2]
    small = max(round(factor * width), 1), max(round(factor * height), 1)
    planes = (Image.fromarray(plane) for plane in np.moveaxis(picture.astype(np.float32), -1, 0))
    bilinear = Image.Resampling.BILINEAR
    resized = (each.resize(small, bilinear).resize((width, height), bilinear) for each in planes)
    return np.dstack(list(map(np.asarray, resized)))


def compress(picture: Array, quality: int) -> Array:
    """Save it as a JPEG, and read it again."""
    pixels = (picture * 255).round().astype(np.uint8)
    planes = [pixels] if pixels.shape[-1] == 3 else list(np.moveaxis(pixels, -1, 0))
    decoded = []
    for plane in planes:
        buffer = io.BytesIO()
        Image.fromarray(plane).save(buffer, "JPEG", quality=quality)
        decoded.append(np.asarray(Image.open(buffer)))
    return np.dstack(decoded).astype(np.float32) / 255
