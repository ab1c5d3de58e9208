"""Waveforms."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from ....detector.tensors import Array
from ..base import SIGNAL_ATTACKS, Modality, Move
from .decoder import SoundDecoder
from .view import SoundView

if TYPE_CHECKING:
    from ...data.domain import Domain

_FEWEST_SAMPLES = 1000
_SHIFT = 53
"""In samples. It is a good part of any usual spectrogram's hop, and a multiple of none."""


@dataclass(frozen=True)
class Sound(Modality):
    suffixes = (".wav", ".wave", ".flac", ".mp3", ".ogg", ".oga", ".opus")
    decoder = SoundDecoder
    own_attacks = SIGNAL_ATTACKS | {"FAKEBOB"}
    noise_steps = (1, 2, 4, 8)
    one_range = True

    @classmethod
    def recognise(cls, x: Array, *, decoded: bool) -> Self | None:
        """One long axis of values that swing about zero, each much like the last.

        The neighbouring columns of a table or an embedding are unrelated, and flattened pixels
        take few distinct values.
        """
        if decoded:
            return cls()
        if x[0].squeeze().ndim != 1 or x[0].size < _FEWEST_SAMPLES:
            return None
        clips = x.reshape(len(x), -1).astype(float)
        centred = abs(clips.mean()) < 0.1 * clips.std()
        smooth = (clips[:, 1:] * clips[:, :-1]).mean() > 0.3 * clips.var()
        return cls() if centred and smooth and len(np.unique(clips)) > 3 * 256 else None

    def view(self, domain: "Domain", row_shape: tuple[int, ...]) -> SoundView:
        return SoundView()

    def spatial_axes(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return (1 + int(np.argmax(shape[1:])),)

    def moves(self, shape: tuple[int, ...]) -> list[Move]:
        return [Move("shifted", self.spatial_axes(shape), _SHIFT)]

    def noise_limit(self, scale: float) -> float:
        """FGSM on sound is much like hiss, so a head that learnt to pass more would pass it too."""
        return super().noise_limit(scale / 4)

    def retouch(self, unit: Array, rng: np.random.Generator) -> Array:
        """Each clip is also shifted in time, by up to a twentieth of its length."""
        time = int(np.argmax(unit.shape[1:]))
        reach = unit.shape[1 + time] // 20
        shifted = [np.roll(clip, rng.integers(-reach, reach + 1), time) for clip in unit]
        return super().retouch(np.stack(shifted), rng)
