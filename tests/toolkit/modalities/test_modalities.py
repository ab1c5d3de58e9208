import numpy as np
import pytest
from scipy import signal

from nccr.toolkit.modalities import Arrays, Pictures, Sound, Tables, modality_of, modality_of_files

RNG = np.random.default_rng(0)
WAVES = signal.lfilter([1], [1, -0.8], RNG.normal(0, 0.1, (6, 4000)))
PIXELS = RNG.integers(0, 256, (6, 1, 32)).repeat(32, axis=1).repeat(3, axis=2)


@pytest.mark.parametrize(
    ("x", "kind"),
    [
        (np.zeros((2, 3, 8, 8)), Pictures),
        (np.zeros((2, 8, 8, 1)), Pictures),
        (np.zeros((2, 16, 8, 8)), Arrays),
        (WAVES, Sound),
        (WAVES[:, None], Sound),
        (WAVES[:, :600], Arrays),
        (RNG.normal(size=(6, 30)), Tables),
        (RNG.normal(size=(6, 64)), Tables),
        (RNG.integers(0, 17, (6, 64)) / 16, Arrays),  # Small flattened pictures.
        (WAVES + 5, Arrays),
        (RNG.normal(size=(6, 2048)), Arrays),  # An embedding.
        ((PIXELS - PIXELS.mean()).reshape(6, -1), Arrays),  # Flattened pictures.
    ],
)
def test_floats_are_recognised_by_their_shape_and_values(x, kind):
    assert type(modality_of(x)) is kind


def test_what_was_decoded_as_sound_is_sound_whatever_it_looks_like():
    assert type(modality_of(np.zeros((2, 1, 1, 50)), Sound)) is Sound
    assert type(modality_of(np.zeros((2, 784)), Pictures)) is Arrays


def test_files_go_by_their_commonest_kind():
    assert modality_of_files(["a.WAV", "b.flac", "cover.png"]) is Sound
    assert modality_of_files(["a.jpg", "b.png", "shutter.wav"]) is Pictures
