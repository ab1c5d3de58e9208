"""The benchmarks' data: an .npz of uint8 images with their channels last, and labels."""

from pathlib import Path

import numpy as np

from nccr.detector.tensors import Array


def load_images(path: Path) -> tuple[Array, Array]:
    """Float32 images in 0..1 with their channels first, and the labels."""
    with np.load(path) as archive:
        pixels, labels = archive["x"], archive["y"]
    channels_first = np.moveaxis(pixels.reshape(*pixels.shape[:3], -1), -1, 1)
    return np.ascontiguousarray(channels_first / 255, np.float32), labels.astype(np.int64)
