import numpy as np
import pytest
import torch
from PIL import Image

from nccr.detector.preprocessing.resizing import Framing

PIXELS = np.random.default_rng(0).integers(256, size=(75, 110, 3), dtype=np.uint8)
IMAGE = Image.fromarray(PIXELS)


def close(image, wanted):
    np.testing.assert_allclose(np.asarray(image, int), np.asarray(wanted, float), atol=1.01)


def test_the_default_is_the_stretch_that_stored_bundles_have():
    assert Framing().apply(IMAGE, 20, 30) == IMAGE.resize((30, 20), Image.Resampling.BILINEAR)


@pytest.mark.parametrize("name", ["bilinear", "bicubic", "lanczos"])
def test_a_crop_is_a_resize_of_the_short_side_and_then_its_centre(name):
    resized = IMAGE.resize((46, 32), Image.Resampling[name.upper()])
    close(Framing(28 / 32, False, name).apply(IMAGE, 28, 28), resized.crop((9, 2, 37, 30)))


def test_a_crop_for_a_wide_model_cuts_the_height():
    resized = IMAGE.resize((44, 30), Image.Resampling.BILINEAR)
    close(Framing(1, False).apply(IMAGE, 10, 44), resized.crop((0, 10, 44, 20)))


def test_without_antialiasing_it_samples_as_torch_does():
    wanted = torch.nn.functional.interpolate(
        torch.tensor(PIXELS).permute(2, 0, 1)[None].float(), (20, 30), mode="bilinear"
    )
    framing = Framing(interpolation="bilinear-no-antialias")
    close(framing.apply(IMAGE, 20, 30), wanted[0].permute(1, 2, 0).numpy())
