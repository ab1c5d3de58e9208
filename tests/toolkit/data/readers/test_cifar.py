import numpy as np
import pytest

from nccr import InputError
from tests.support.data import opened, rows_of

PIXELS = np.random.default_rng(0).integers(0, 256, (5, 6, 7, 3), dtype=np.uint8)
Y = np.uint8([3, 1, 4, 1, 5])


@pytest.mark.parametrize("coarse", [b"", b"\x09"], ids=["CIFAR-10", "CIFAR-100"])
def test_cifar_batches(tmp_path, coarse):
    x, path = np.resize(PIXELS, (5, 3, 32, 32)), tmp_path / "test_batch.bin"
    path.write_bytes(
        b"".join(coarse + y.tobytes() + row.tobytes() for row, y in zip(x, Y, strict=True))
    )
    np.testing.assert_array_equal(rows_of(path, (3, 32, 32), "uint8"), x)
    np.testing.assert_array_equal(opened(path).labels, Y)
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(InputError, match="cut short"):
        opened(path)
