"""Describe a picture in each of the ways in which a trigger may have changed it."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import scipy
from PIL import Image

from ....detector.tensors import Array
from ..features.encoding import EncoderSession

_YCC = np.array([[0.299, 0.587, 0.114], [0.5, -0.419, -0.081], [-0.169, -0.331, 0.5]], np.float32)
_QUANTILES = (0.001, 0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99, 0.999)
_COLOUR_SIDE, _PATTERN_SIDE, _BLUR_SIDE, _LONGEST_SIDE = 64, 112, 56, 1024
_BLOCK, _MOST_BLOCKS = 8, 32
_BATCH = 8


@dataclass(frozen=True)
class Description:
    """One picture's descriptors."""

    patches: Array
    """[cells, features], from the encoder."""
    vectors: dict[str, Array]
    """Each describes the whole picture, under the name of the kind of mark that it shows."""


def describe(
    pictures: Iterator[Image.Image], encoder: EncoderSession, side: int
) -> Iterator[Description]:
    """`side` is that of the set's typical picture, so that every description has the same size."""
    while batch := [(_spectrum(each), _reduced(each)) for each in islice(pictures, _BATCH)]:
        encoded = encoder.patches([picture for _, picture in batch])
        for (spectrum, picture), patches in zip(batch, encoded, strict=True):
            vectors = {
                "colour": _colours(_pixels(picture, min(side, _COLOUR_SIDE))),
                "texture": spectrum,
                "pattern": _edges(_pixels(picture, min(side, _PATTERN_SIDE))).astype(np.float16),
                "warp": _sharpness(picture, min(side // 2, _BLUR_SIDE)),
                "style": patches.mean(axis=0),
            }
            yield Description(patches.astype(np.float16), vectors)


def _reduced(picture: Image.Image) -> Image.Image:
    return picture.reduce(-(-max(picture.size) // _LONGEST_SIDE))


def _pixels(picture: Image.Image, side: int) -> Array:
    return np.asarray(picture.resize((side, side), Image.Resampling.BILINEAR), np.float32)


def _colours(pixels: Array) -> Array:
    """Quantiles of the colours. A filter or a reflection moves the darkest and brightest most."""
    rgb = pixels.reshape(-1, 3)
    levels = np.quantile(np.c_[rgb, rgb @ _YCC.T, np.ptp(rgb, axis=1)], _QUANTILES, axis=0)
    room = np.r_[levels[:3, :3].ravel(), 255 - levels[-3:, :3].ravel(), levels[-2] - levels[1]]
    return np.append(levels, np.log(room + 4)).astype(np.float32)


def _spectrum(picture: Image.Image) -> Array:
    """How strong each frequency is, in the quiet and in the busy blocks of the picture's centre.

    The blocks are JPEG's and are not resized, so a change to the finest detail shows.
    """
    blocks = np.clip(np.array(picture.size) // _BLOCK, 2, _MOST_BLOCKS)
    corner = (np.array(picture.size) // _BLOCK - blocks).clip(0) // 2 * _BLOCK
    box = (*corner.tolist(), *(corner + blocks * _BLOCK).tolist())
    pixels = np.asarray(picture.crop(box), np.float32) @ _YCC.T
    tiles = pixels.reshape(blocks[1], _BLOCK, blocks[0], _BLOCK, 3).transpose(0, 2, 4, 1, 3)
    strength = np.log(np.abs(scipy.fft.dctn(tiles, axes=(3, 4), norm="ortho")) + 0.3)
    strength = strength.reshape(-1, 3, _BLOCK**2)
    halves = np.array_split(np.argsort(strength[:, 0, 1:].mean(axis=1)), 2)
    brightness = (strength[half, 0].mean(axis=0) for half in halves)
    return np.concatenate([*brightness, strength[:, 1:].mean(axis=(0, 1))])


def _edges(pixels: Array) -> Array:
    """The gradient at each place over the local contrast, so that a faint layer is not drowned."""
    planes = pixels @ _YCC.T
    steps = np.stack([np.diff(planes, axis=0)[:, 1:], np.diff(planes, axis=1)[1:]])
    contrast = scipy.ndimage.uniform_filter(np.square(steps).sum(axis=0), 3, axes=(0, 1))
    return np.ravel(steps / np.sqrt(contrast + 0.3))


def _sharpness(picture: Image.Image, side: int) -> Array:
    """A map of the finest detail over the next finest, down and across.

    A warp blurs a picture wherever it moves it by a fraction of a pixel, so it leaves its own map.
    """
    grey = np.asarray(picture.convert("F"))

    def energy(axis: int, kernel: list[int]) -> Array:
        filtered = scipy.ndimage.correlate1d(grey, kernel, axis)
        logs: Array = np.log(_pixels(Image.fromarray(np.square(filtered)), side) + 8)
        return logs

    maps = [energy(axis, [1, -4, 6, -4, 1]) - energy(axis, [1, 0, -2, 0, 1]) for axis in (0, 1)]
    return np.ravel(maps)
