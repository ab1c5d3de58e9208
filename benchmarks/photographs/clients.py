"""The ways in which clients turn a photograph into a row. None of them uses nccr's code."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch.nn import functional

from nccr.detector.tensors import Array

SIDE, SHORT_SIDE = 224, 256
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

Resize = Callable[[Image.Image, tuple[int, int]], Array]


def _pillow(kind: Image.Resampling, image: Image.Image, size: tuple[int, int]) -> Array:
    return np.asarray(image.resize(size, kind), np.float32)


def _without_antialiasing(image: Image.Image, size: tuple[int, int]) -> Array:
    """As OpenCV and TensorFlow resize by default."""
    pixels = torch.tensor(np.asarray(image, np.float32)).permute(2, 0, 1)[None]
    resized = functional.interpolate(pixels, size[::-1], mode="bilinear")
    return resized[0].permute(1, 2, 0).numpy()


def _row(resize: Resize, crop: bool, path: Path) -> Array:
    image = Image.open(path).convert("RGB")
    width, height = (SHORT_SIDE * side // min(image.size) if crop else SIDE for side in image.size)
    top, left = round((height - SIDE) / 2), round((width - SIDE) / 2)
    pixels = resize(image, (width, height))[top : top + SIDE, left : left + SIDE]
    return np.ascontiguousarray(((pixels / 255 - MEAN) / STD).transpose(2, 0, 1), np.float32)


_BILINEAR = partial(_pillow, Image.Resampling.BILINEAR)
as_in_training = partial(_row, _BILINEAR, True)
CLIENTS: dict[str, Callable[[Path], Array]] = {
    "Resize and crop, bilinear": as_in_training,
    "Resize and crop, without antialiasing": partial(_row, _without_antialiasing, True),
    "Stretch, bilinear": partial(_row, _BILINEAR, False),
    "Stretch, without antialiasing": partial(_row, _without_antialiasing, False),
    "Resize and crop, bicubic": partial(_row, partial(_pillow, Image.Resampling.BICUBIC), True),
    "Stretch, nearest": partial(_row, partial(_pillow, Image.Resampling.NEAREST), False),
}
