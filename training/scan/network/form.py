"""Choose the shape of the rows that the scan's own network takes."""

from itertools import islice
from typing import IO

import numpy as np

from ....detector.errors import InputError
from ....detector.preprocessing.image_files import decode_image
from ....detector.preprocessing.options import Preprocessing
from ....detector.tensors import FREE, TensorSpec
from ....toolkit.data.dataset import Dataset
from ....toolkit.data.file_rows import sampled
from ....toolkit.data.readers.sources import ArraySource, FileSource
from ....toolkit.modalities import Sound, modality_of

LONGEST_SIDE = 64
"""Larger pictures are scaled down, unless `--size` says otherwise."""
MOST_SAMPLES = 64_000

_LEAST_SIDE, _LEAST_SAMPLES = 8, 1000
_ROWS_TO_SAMPLE = 64


def own_form(source: ArraySource | FileSource, preprocessing: Preprocessing) -> TensorSpec:
    """[channels, height, width] for pictures, and [samples] for sound."""
    if isinstance(source, ArraySource):
        shape = _of_array(source, preprocessing)
    elif source.modality is Sound:
        clips = Dataset(source, [TensorSpec("rows", "float32", (FREE,))], preprocessing)
        order = np.random.default_rng(0).permutation(len(clips))
        lengths = [batch.x.size for _, batch in islice(clips.scan(order, limit=1), _ROWS_TO_SAMPLE)]
        shape = _clip(int(np.quantile(lengths, 0.9)), preprocessing)
    else:
        seen = np.array(list(sampled(source, _measure)) or [(3, 32, 32)])
        shape = _picture(
            int(seen[:, 0].max()), np.median(seen[:, 1:], axis=0).tolist(), preprocessing
        )
    if shape[-1] < _LEAST_SAMPLES if len(shape) == 1 else min(shape[1:]) < _LEAST_SIDE:
        raise InputError(
            f"rows of shape {list(shape)} are too small for the scan's own network, which needs "
            f"{_LEAST_SIDE} pixels a side or {_LEAST_SAMPLES:,} samples; give --model"
        )
    return TensorSpec("rows", "float32", shape)


def _measure(file: IO[bytes]) -> tuple[int, int, int]:
    image = decode_image(file)
    return 1 if image.mode in ("1", "L") else 3, image.height, image.width


def _of_array(source: ArraySource, preprocessing: Preprocessing) -> tuple[int, ...]:
    dtype, row = source.x.dtype.name, [size for size in source.x.shape[1:] if size != 1]
    if len(row) == 1 and dtype == "int16":
        return _clip(row[0], preprocessing)
    if len(row) == 1 and _holds_waveforms(source):
        return (row[0],)
    if len(row) == 1 and (side := round(row[0] ** 0.5)) ** 2 == row[0]:
        return (1, side, side)
    if len(row) == 3 and min(row[0], row[2]) <= 4:
        channels, *size = row if row[0] < row[2] else (row[2], *row[:2])
    elif len(row) == 2:
        channels, size = 1, row
    else:
        long = len(row) == 1 and row[0] >= _LEAST_SAMPLES
        raise InputError(
            f"rows of shape {list(source.x.shape[1:])} are neither pictures nor sound, so the scan "
            "cannot train a network on them; give one that was trained on the set with --model"
            + (", or save them as int16 if they are sound" if long else "")
        )
    # Only pixels can be resized.
    resizable = dtype == "uint8" and channels != 2
    return _picture(channels, size, preprocessing) if resizable else (channels, *size)


def _holds_waveforms(source: ArraySource) -> bool:
    """Whether flat rows are sound, by the rule that `fit` applies to them."""
    if source.x.dtype.kind not in "if" or not len(source.x):
        return False
    rows = np.sort(np.random.default_rng(0).permutation(len(source.x))[:_ROWS_TO_SAMPLE])
    x = np.nan_to_num(source.x[rows].reshape(len(rows), -1), posinf=0, neginf=0)
    return isinstance(modality_of(x), Sound)


def _picture(channels: int, size: list[int], preprocessing: Preprocessing) -> tuple[int, ...]:
    shrink = max(max(size) / LONGEST_SIDE, 1)
    wanted = (*preprocessing.size, *preprocessing.size)[:2]
    return (channels, *(wanted or (round(side / shrink) for side in size)))


def _clip(samples: int, preprocessing: Preprocessing) -> tuple[int, ...]:
    return (preprocessing.size[0] if preprocessing.size else min(samples, MOST_SAMPLES),)
