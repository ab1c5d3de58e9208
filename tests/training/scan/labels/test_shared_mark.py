import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from nccr.detector.runtime.options import RuntimeOptions
from nccr.toolkit.encoders.encoder import Encoder
from nccr.training.scan.features.encoding import EncoderSession
from nccr.training.scan.labels.descriptors import describe
from nccr.training.scan.labels.shared_mark import SharedMark
from tests.support.photos import SIDE, patch_encoder, photos

NOISE = np.random.default_rng(1).normal(size=(SIDE, SIDE, 3))


def warped(x):
    grid = np.indices(x.shape).astype(float)
    grid[:2] += 0.5 * (grid[1::-1] // 8 % 2)
    return ndimage.map_coordinates(x.astype(float), grid, order=1, mode="nearest")


@pytest.mark.parametrize(
    ("kinds", "change"),
    [
        ((), lambda x: x),
        (("pattern", "texture"), lambda x: x + 3 * NOISE),
        (("colour", "style"), lambda x: x + np.array([60, 0, -40])),
        (("warp", "texture"), warped),
    ],
)
def test_only_a_mark_that_is_there_stands_out_on_unseen_pictures(kinds, change, tmp_path):
    grain = np.random.default_rng(0).normal(0, 4, (160, SIDE, SIDE, 3))
    x, suspected = photos(rows=160).x + grain, np.arange(150) < 15
    for row in (*range(15), *range(150, 160)):
        x[row] = change(x[row])
    encoder = Encoder.named(str(patch_encoder(tmp_path)), SIDE)
    pictures = map(Image.fromarray, x.clip(0, 255).astype(np.uint8))
    described = list(describe(pictures, EncoderSession(encoder, RuntimeOptions("cpu", 1)), SIDE))
    mark = SharedMark(described[:150], suspected, ~suspected)

    for positions in (mark.positions[suspected], list(map(mark.position, described[150:]))):
        assert np.median(positions) > 3 if kinds else abs(np.median(positions)) < 1
    assert not kinds or mark.kind in kinds
