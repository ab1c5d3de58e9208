import numpy as np
import pytest

from nccr import InputError
from tests.support.data import opened, rows_of

ROWS = np.arange(12, dtype=np.float32).reshape(4, 3)
PIXELS = np.random.default_rng(0).integers(0, 256, (5, 6, 7, 3), dtype=np.uint8)
FIRST, GREY = np.moveaxis(PIXELS, -1, 1), PIXELS[..., 0]


@pytest.mark.parametrize(
    ("given", "shape", "wanted"),
    [
        (PIXELS, (3, 6, 7), FIRST),
        (PIXELS, (-1, -1, -1), FIRST),
        (FIRST, (6, 7, 3), PIXELS),
        (GREY, (1, 6, 7), GREY[:, None]),
        (GREY, (6, 7, 1), GREY[..., None]),
        (GREY[..., None], (6, 7), GREY),
        (GREY, (42,), GREY.reshape(5, -1)),
        (GREY[:, :, :6], (36, 1), GREY[:, :, :6].reshape(5, -1, 1)),
        (GREY.reshape(5, -1), (1, 6, 7), GREY[:, None]),
    ],
)
def test_the_layout_comes_from_the_model(given, shape, wanted):
    np.testing.assert_array_equal(rows_of(given, shape), np.float32(wanted / 255))
    np.testing.assert_array_equal(rows_of(given / 2, shape), wanted / 2)
    np.testing.assert_array_equal(rows_of(given, shape, "uint8"), wanted, strict=True)


def test_the_flags_apply_to_pixels_and_not_to_floats():
    flags = {"scale": 255, "bgr": True, "mean": [1, 2, 3], "std": [2]}
    wanted = (FIRST[:, ::-1] - np.reshape([1, 2, 3], (3, 1, 1))) / 2
    np.testing.assert_array_equal(rows_of(PIXELS, (3, 6, 7), **flags), wanted)
    np.testing.assert_array_equal(rows_of(wanted, (3, 6, 7), **flags), wanted)
    np.testing.assert_array_equal(rows_of(PIXELS, (6, 7, 3), "int8"), PIXELS - 128.0)


def test_a_table_of_bytes_is_no_picture():
    np.testing.assert_array_equal(rows_of(GREY[:, 0], (7,)), GREY[:, 0])


def test_images_that_come_later_get_the_arrays_size():
    assert opened(PIXELS / 255, (3, -1, -1)).preprocessing.to_json() == {"size": [6, 7]}


def test_pixels_are_resized_and_sound_is_padded():
    np.testing.assert_allclose(
        rows_of(np.full((2, 8, 8), 51, np.uint8), (3, 4, 4)), np.full((2, 3, 4, 4), 0.2)
    )
    assert rows_of(np.int16([[16384, -8192, 0]]), (1, 5)).tolist() == [[[0.5, -0.25, 0, 0, 0]]]


@pytest.mark.parametrize(
    ("x", "form", "flags", "message"),
    [
        (PIXELS / 255, ((3, 4, 4),), {}, r"shape \[5, 6, 7, 3\].*resize"),
        (PIXELS / 255, ((6, 7, 3), "uint8"), {}, "uint8 cannot hold"),
        (np.zeros((6, 6, 50), np.uint8), ((1, 6, 6),), {}, r"shape \[6, 6, 50\]"),
        (ROWS[:0], ((3,),), {}, "empty batch"),
        (ROWS[0], ((3,),), {}, r"x\[None\]"),
        (ROWS.astype(str), ((3,),), {}, "plain numbers"),
        (np.where(ROWS == 7, np.nan, ROWS), ((3,),), {}, "NaN or infinity in row 2"),
        (GREY, ((1, 6, 7),), {"mean": [1, 2, 3]}, "3 values, but the model takes 1 channel"),
        (GREY, ((1, 6, 7),), {"size": [9]}, "--size 9x9 does not suit"),
        (GREY, ((1, 6, 7),), {"std": [0]}, "std must be.*from 1e-12"),
        (GREY, ((1, 6, 7),), {"scale": 1 / 255}, "white or full loudness"),
    ],
)
def test_bad_rows(x, form, flags, message):
    with pytest.raises(InputError, match=message):
        rows_of(x, *form, **flags)
