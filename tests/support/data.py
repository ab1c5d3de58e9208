"""Read DATA as a model of a given shape would get it."""

import numpy as np
from PIL import Image

from nccr.detector.tensors import TensorSpec
from nccr.training.data.conversion import Conversion
from nccr.training.data.dataset import open_dataset
from nccr.training.data.splits import EVERY_ROW


def opened(data, shape=(3, 4, 4), dtype="float32", selection=EVERY_ROW, **conversion):
    return open_dataset(
        data, [TensorSpec("in", dtype, shape)], Conversion(**conversion), selection, labels=True
    )


def rows_of(data, *form, **conversion):
    return np.concatenate([batch.x for _, batch in opened(data, *form, **conversion).scan()])


def write_picture(path, colour=(255, 0, 51), size=(4, 4)):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, colour).save(path, "PNG")
