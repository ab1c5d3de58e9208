"""`Detector.check` on files."""

import io

import numpy as np
import pytest

import nccr
from nccr import InputError
from nccr.toolkit.data.opening import open_for_bundle
from tests.support.files import encoded, png
from tests.support.photos import colour_model, photos

pytestmark = [
    pytest.mark.filterwarnings("ignore::UserWarning"),
    pytest.mark.usefixtures("no_gradients"),
]


def test_paths_and_bytes_get_the_stored_preprocessing_as_nccr_check_gives_it(tmp_path):
    (folder := tmp_path / "photos").mkdir()
    for number, pixels in enumerate(photos(rows=120).x):
        wide = pixels.repeat(2, axis=0).repeat(3, axis=1)
        (folder / f"{number:03}.jpg").write_bytes(encoded(wide, "JPEG"))
    options = {"mean": (0.4, 0.5, 0.6), "std": (0.2, 0.3, 0.4), "crop": 0.8}
    nccr.fit(colour_model(tmp_path), folder, 0.1, **options).save(tmp_path / "bundle")
    detector, paths = nccr.load(tmp_path / "bundle"), sorted(folder.iterdir())[:3]
    wanted = detector.check(next(open_for_bundle(detector, folder).scan())[1].x[:3])
    mixed = [paths[0], str(paths[1]), paths[2].read_bytes()]
    contents = [path.read_bytes() for path in paths]
    held = [io.BytesIO(contents[0]), bytearray(contents[1]), memoryview(contents[2])]
    for given in (mixed, iter(paths), {"x": mixed}, held, np.array(contents, object)):
        found = detector.check(given)
        np.testing.assert_array_equal(found.logits, wanted.logits)
        np.testing.assert_array_equal(found.p_value, wanted.p_value)
    np.testing.assert_allclose(detector.check(paths[0]).logits, wanted.logits[:1], rtol=1e-5)


def test_what_cannot_be_read_is_named(golden, clean, tmp_path):
    for given, message in (
        (tmp_path / "absent.png", "absent.png: No such file"),
        (tmp_path, "Is a directory"),
        ([png(clean[0]), b"text"], "cannot read file 1"),
        (io.StringIO(str(tmp_path)), "not StringIO"),
        ([], "must be a NumPy array"),
    ):
        with pytest.raises(InputError, match=message):
            golden.check(given)


def test_a_bundle_from_standardised_arrays_does_not_guess_the_levels(tmp_path):
    pictures = photos(rows=120).x
    x = (pictures.transpose(0, 3, 1, 2) / 64 - 2).astype("f")
    with pytest.raises(InputError, match="--mean"):
        nccr.fit(colour_model(tmp_path), x, 0.1).check(encoded(pictures[0]))
