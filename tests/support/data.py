"""Read DATA as a model of a given shape would get it."""

import numpy as np
from PIL import Image

from nccr.detector.preprocessing.options import Preprocessing
from nccr.detector.tensors import TensorSpec
from nccr.toolkit.data.dataset import open_dataset
from nccr.toolkit.data.splits import EVERY_ROW


def opened(data, shape=(3, 4, 4), dtype="float32", selection=EVERY_ROW, **preprocessing):
    return open_dataset(
        data,
        [TensorSpec("in", dtype, shape)],
        Preprocessing(**preprocessing),
        selection,
        labels=True,
    )


def rows_of(data, *form, **preprocessing):
    return np.concatenate([batch.x for _, batch in opened(data, *form, **preprocessing).scan()])


def write_picture(path, colour=(255, 0, 51), size=(4, 4)):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, colour).save(path, "PNG")
