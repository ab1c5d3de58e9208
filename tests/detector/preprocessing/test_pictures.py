import numpy as np
import pytest
from PIL import Image

from nccr import InputError
from nccr.detector.preprocessing import image_files
from tests.support.data import opened, rows_of, write_picture

COLOUR = Image.new("RGB", (9, 5), (255, 0, 51))
GREY = [0.2] * 3


@pytest.mark.parametrize(
    ("name", "image", "wanted"),
    [
        ("a.PNG", COLOUR, [1, 0, 0.2]),
        ("a.JpEg", COLOUR, [1, 0, 0.2]),
        ("a.bmp", COLOUR, [1, 0, 0.2]),
        ("palette.gif", COLOUR.quantize(4), [1, 0, 0.2]),
        ("alpha.png", Image.new("RGBA", (3, 3), (255, 0, 51, 9)), [1, 0, 0.2]),
        ("cmyk.jpg", COLOUR.convert("CMYK"), [1, 0, 0.2]),
        ("cmyk.tiff", COLOUR.convert("CMYK"), [1, 0, 0.2]),
        ("grey.png", Image.new("L", (3, 3), 51), GREY),
        ("grey and alpha.png", Image.new("LA", (3, 3), (51, 0)), GREY),
        ("bits.png", Image.new("1", (3, 3), 1), [1] * 3),
        ("deep.png", Image.fromarray(np.full((3, 3), 51 * 257, np.uint16)), GREY),
        ("deep.tif", Image.fromarray(np.full((3, 3), 51 * 257, ">u2")), GREY),
        ("whole.tif", Image.new("I", (3, 3), 51), GREY),
        ("float.tif", Image.new("F", (3, 3), 0.2), GREY),
    ],
)
def test_every_mode_gives_its_colour(tmp_path, name, image, wanted):
    image.save(tmp_path / name)
    np.testing.assert_allclose(
        rows_of(tmp_path, (4, 4, 3)), np.full((1, 4, 4, 3), wanted), atol=0.02
    )


@pytest.mark.parametrize(("ink", "wanted"), [(255, [0, 255]), (0, [255, 0])])
def test_a_drawing_on_nothing_is_not_blank(tmp_path, ink, wanted):
    Image.fromarray(np.uint8([[[ink, 0], [ink, 255]]] * 2)).save(tmp_path / "a.png")
    assert rows_of(tmp_path, (2, 2), "uint8").tolist() == [[wanted] * 2]


def test_a_photo_is_turned_upright(tmp_path):
    upright = np.uint8([[0, 51, 102], [153, 204, 255]])
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(upright)).save(tmp_path / "a.png", exif=exif)
    for shape in ((1, 2, 3), (2, 3), (-1, -1, 1)):
        np.testing.assert_array_equal(
            rows_of(tmp_path / "a.png", shape, "uint8").squeeze(), upright
        )


def test_an_open_size_comes_from_the_files_if_they_agree(tmp_path):
    write_picture(tmp_path / "a.png", size=(6, 5))
    assert opened(tmp_path, (3, -1, -1)).preprocessing.to_json() == {"size": [5, 6]}
    write_picture(tmp_path / "b.png", size=(7, 7))
    with pytest.raises(InputError, match=r"differ in size.*--size"):
        opened(tmp_path, (3, -1, -1))
    assert rows_of(tmp_path, (3, -1, -1), size=[2, 8]).shape == (2, 3, 2, 8)
    assert "7x7 grey" in opened(tmp_path, (49, 1)).description
    assert rows_of(tmp_path, (49, 1)).shape == (2, 49, 1)
    with pytest.raises(InputError, match="not the shape of a picture"):
        opened(tmp_path, (50,))


def test_unreadable_files_are_named_and_the_rest_go_on(tmp_path, monkeypatch):
    monkeypatch.setattr(image_files, "MAX_PIXELS", 10**4)
    write_picture(tmp_path / "good.png", size=(99, 99))
    write_picture(tmp_path / "huge.png", size=(101, 100))
    (tmp_path / "cut.png").write_bytes((tmp_path / "good.png").read_bytes()[:70])
    (tmp_path / "empty.jpg").touch()
    (tmp_path / "photo.heic").touch()
    (tmp_path / "link.png").symlink_to("absent")
    data = opened(tmp_path)
    assert [data.name(row) for rows, _ in data.scan() for row in rows] == ["good.png"]
    assert sorted(data.skipped) == ["cut.png", "empty.jpg", "huge.png", "link.png", "photo.heic"]
    assert "over the limit" in data.skipped["huge.png"]
    assert data.warnings()[0].startswith("5 files were left out")

    (tmp_path / "good.png").unlink()
    with pytest.raises(InputError, match="changed while it was being read"):
        list(data.batches(np.array([2])))
    with pytest.raises(InputError, match="none of the files can be read"):
        rows_of(tmp_path)
