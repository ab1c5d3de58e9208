from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from nccr.detector.errors import OutOfMemoryError
from nccr.detector.preprocessing.image_files import decode_image
from tests.support.data import opened, rows_of, write_picture

RAMP = np.array([[0, 0.2], [0.6, 1]], np.float32)


@pytest.mark.parametrize(
    ("values", "photometric"),
    [
        ((255 * (1 - RAMP)).round().astype(np.uint8), "miniswhite"),
        ((65535 * (1 - RAMP)).round().astype(np.uint16), "miniswhite"),
        (1 - RAMP, "miniswhite"),
        (RAMP * 1.002 - 0.001, "minisblack"),
        (RAMP * 255.4, "minisblack"),
        (RAMP * 65535, "minisblack"),
    ],
)
def test_a_deep_tiff_keeps_its_black_and_white(tmp_path, values, photometric):
    tifffile.imwrite(tmp_path / "a.tif", values, photometric=photometric)
    np.testing.assert_allclose(rows_of(tmp_path, (2, 2))[0], RAMP, atol=0.005)


def test_a_dark_16_bit_pgm_stays_dark(tmp_path):
    (tmp_path / "a.pgm").write_bytes(b"P5 2 2 65535\n" + (RAMP * 255).astype(">u2").tobytes())
    assert rows_of(tmp_path, (2, 2)).max() < 0.01


@pytest.mark.parametrize("values", [RAMP * 2 - 1, RAMP * 3, RAMP * 1e6, RAMP + np.nan])
def test_floats_of_no_usual_range_are_named(tmp_path, values):
    tifffile.imwrite(tmp_path / "a.tif", values)
    with pytest.raises(ValueError, match="black and white are unknown"):
        rows_of(tmp_path, (2, 2))


@pytest.mark.parametrize("name", ["a.tif", "a.gif", "a.webp", "a.png"])
def test_a_file_of_several_pictures_is_not_judged_by_its_first(tmp_path, name):
    first, second = (Image.new("RGB", (4, 4), colour) for colour in ("red", "blue"))
    first.save(tmp_path / name, save_all=True, append_images=[second])
    first.save(tmp_path / "camera.jpg", "MPO", save_all=True, append_images=[second])
    with tifffile.TiffWriter(tmp_path / "pyramid.tif") as file:
        file.write(np.asarray(first))
        file.write(np.asarray(second)[::2, ::2], subfiletype=1)
    data = opened(tmp_path)
    (x,) = (batch.x for _, batch in data.scan())
    np.testing.assert_allclose(x.mean(axis=(2, 3)), [[1, 0, 0]] * 2, atol=0.02)
    assert "several pages or frames" in data.lost[name]


@pytest.mark.parametrize("error", [MemoryError(), OSError("out of memory when reading image file")])
def test_a_lack_of_memory_is_not_blamed_on_the_file(tmp_path, monkeypatch, error):
    def fail(*_):
        raise error

    write_picture(tmp_path / "a.png")
    monkeypatch.setattr("PIL.ImageFile.ImageFile.load", fail)
    with pytest.raises(OutOfMemoryError, match=r"memory ran out while reading a\.png"):
        rows_of(tmp_path)


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (np.ones((2, 2), np.int8), {}),
        (np.ones((3, 2, 2), np.uint16), {"photometric": "rgb", "planarconfig": "separate"}),
        (RAMP, {"byteorder": ">", "compression": "zlib"}),
    ],
)
def test_a_tiff_that_pillow_would_misread_is_named(tmp_path, values, options):
    tifffile.imwrite(tmp_path / "a.tif", values, **options)
    with pytest.raises(ValueError, match="this kind of TIFF"):
        rows_of(tmp_path, (2, 2))


def test_a_phones_heic_is_turned_upright():
    """It is stored with red on the left and blue on the right, to be turned clockwise."""
    with Path(__file__).with_name("upright.heic").open("rb") as file:
        pixels = np.asarray(decode_image(file))
    assert pixels.shape == (96, 64, 3)
    assert (pixels[5, 30].argmax(), pixels[90, 30].argmax()) == (0, 2)
