"""Show rows as spectrograms, and play them."""

import io
from collections.abc import Iterator

import numpy as np
import scipy
import soundfile

from ....detector.bundle.contents import Bundle
from ....detector.preprocessing.levels import to_levels
from ....detector.preprocessing.options import Preprocessing
from ....detector.tensors import Array, fit_to
from ....toolkit.modalities.sound.view import SoundView, spectrogram
from .base import COVER_GRID, SIGNATURE_VALUES, Drawn, direction, part_of

ASSUMED_RATE = 16_000
_TONE_DECIBELS = 3


class SoundDisplay(Drawn):
    kind, pattern_cells = "sound", 1

    def __init__(self, bundle: Bundle) -> None:
        options, self._view = Preprocessing.from_json(bundle.preprocessing), SoundView()
        self.rate = options.sample_rate
        """None if the bundle was fitted on arrays, and so does not know it."""
        dtype = bundle.probe.model_spec.input.dtype
        ends = to_levels(options, np.array([0, -1]), 1, dtype, None, sound=True).astype(float)
        self._silence, self._full = ends[0], ends[0] - ends[1]
        self._signs = np.random.default_rng(0).choice([-1, 1], 2**16)

    def wave(self, x: Array) -> bytes:
        clip, file = self._clip(x), io.BytesIO()
        clip /= max(np.abs(clip).max(), 1)
        soundfile.write(file, clip, self.rate or ASSUMED_RATE, "PCM_16", format="WAV")
        return file.getvalue()

    def picture(self, x: Array) -> Array:
        return self._view.coloured(self._view.as_pictures(self._clip(x)[None])[0], bgr=False)

    def signature(self, x: Array) -> Array:
        """Sums with random signs keep the angle between two clips."""
        clip = np.pad(clip := self._clip(x), (0, -len(clip) % SIGNATURE_VALUES))
        signed = clip * fit_to(self._signs[None], clip.shape)[0]
        return direction(signed.reshape(-1, SIGNATURE_VALUES).sum(axis=0))

    def pattern(self, x: Array, prediction: int) -> Array:
        """The pitches at which a steady tone stands out."""
        levels = np.median(spectrogram(self._clip(x)[None])[0], axis=1)
        around = scipy.ndimage.median_filter(levels, 9, mode="nearest")
        return np.asarray(levels - around > _TONE_DECIBELS, np.int8)

    def covered(self, x: Array) -> Iterator[tuple[tuple[slice, slice], Array]]:
        """Each stretch of time is silenced in turn, and then each band of pitches."""
        clip, whole = self._view.of(x[None])[0].astype(float) - self._silence, slice(None)
        spectrum = np.fft.rfft(clip)

        def row_of(changed: Array) -> Array:
            return np.asarray(self._view.to_rows(changed[None] + self._silence, x[None])[0])

        for cell in range(COVER_GRID):
            quiet, narrow = clip.copy(), spectrum.copy()
            quiet[part_of(len(clip), cell, cell + 1)] = 0
            narrow[part_of(len(spectrum), cell, cell + 1)] = 0
            yield (whole, slice(cell, cell + 1)), row_of(quiet)
            band = slice(COVER_GRID - cell - 1, COVER_GRID - cell)
            yield (band, whole), row_of(np.fft.irfft(narrow, len(clip)))

    def _clip(self, x: Array) -> Array:
        """Mono, where full loudness is 1."""
        return np.asarray((self._view.of(x[None])[0].astype(float) - self._silence) / self._full)
