import gzip
import struct

import numpy as np
import pytest

from nccr import InputError
from tests.support.data import opened, rows_of

PIXELS = np.random.default_rng(0).integers(0, 256, (5, 6, 7, 3), dtype=np.uint8)
GREY = PIXELS[..., 0]
Y = np.uint8([3, 1, 4, 1, 5])


@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_idx_with_its_labels_beside_it(tmp_path, suffix):
    for name, array in (("t10k-images-idx3-ubyte", GREY), ("t10k-labels-idx1-ubyte", Y)):
        content = struct.pack(f">2xBB{array.ndim}I", 8, array.ndim, *array.shape) + array.tobytes()
        (tmp_path / (name + suffix)).write_bytes(gzip.compress(content) if suffix else content)
    images, labels = sorted(tmp_path.iterdir())
    np.testing.assert_array_equal(rows_of(images, (6, 7), "uint8"), GREY)
    np.testing.assert_array_equal(opened(images, (6, 7)).labels, Y)
    with pytest.raises(InputError, match="give the images file"):
        opened(labels)
    images.write_bytes(images.read_bytes()[:-9])
    with pytest.raises(InputError, match="cut short"):
        opened(images, (6, 7))
