"""Read DATA as a model of a given shape would get it."""

import io

import numpy as np
from PIL import Image

from nccr.detector.files import FileGroup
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


def labelled(data, *form, **options):
    """Each readable row's label, and its first value times 255."""
    found = opened(data, *form, **options)
    return [
        (found.labels[row], round(255 * float(x.flat[0])))
        for rows, batch in found.scan()
        for row, x in zip(rows, batch.x, strict=True)
    ]


def picture_bytes(red):
    file = io.BytesIO()
    Image.new("RGB", (4, 4), (red, 0, 0)).save(file, "PNG")
    return file.getvalue()


def write_without(data, target, *rows):
    """Write the clean copy of opened data, as a scan would that suspected these rows."""
    assert data.clean_copy.takes(target)
    with FileGroup() as files:
        data.clean_copy.write(files, target, {data.name(row) for row in rows})
    return target
