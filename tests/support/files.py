"""Rows as the picture files that a client would send."""

import io

import numpy as np
from PIL import Image


def as_levels(x):
    """Rounded to what a file of 8 bits can hold."""
    return (x.clip(0, 1) * 255).round().astype(np.float32) / np.float32(255)


def encoded(pixels, kind="PNG", **options):
    Image.fromarray(pixels).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def png(row):
    """A grey row with its channel first."""
    return encoded((row[0] * 255).round().astype(np.uint8))
