"""Decode sound, and lay it out as a model takes it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import IO

import numpy as np

from ..errors import InputError, UnreadableError
from ..tensors import FREE, Array, TensorSpec
from .options import MAX_ROW_VALUES

PLAIN_SOUND = re.compile(rb"(RIFF|RF64)....WAVE|fLaC", re.DOTALL)
ANY_SOUND = re.compile(PLAIN_SOUND.pattern + rb"|OggS|ID3|\xff[\xe0-\xfb]", re.DOTALL)
"""How the files begin. An MP3 begins with its tags, or with a frame's sync word."""
_SIGNATURE_BYTES = 12


@dataclass(frozen=True)
class SoundForm:
    row_shape: tuple[int, ...]
    time_axis: int

    @staticmethod
    def of(spec: TensorSpec, size: Sequence[int]) -> "SoundForm | None":
        """How a model takes a waveform, if it can. `size` fills in a length that it leaves open."""
        shape = list(spec.row_shape)
        long = [axis for axis, length in enumerate(shape) if length not in (1, 2)]
        if len(long) != 1 or shape.count(2) > 1:
            return None
        if size:
            if len(size) > 1 or shape[long[0]] not in (FREE, size[0]):
                raise InputError(
                    f"--size is a number of samples for sound, and the model takes "
                    f"{spec.shape_text}; leave it out"
                )
            shape[long[0]] = size[0]
        return SoundForm(tuple(shape), long[0])

    def samples(self, clip: Array) -> Array:
        """One row from [samples, channels], cut or padded with silence at its end."""
        channels, length = 1 + (2 in self.row_shape), self.row_shape[self.time_axis]
        if clip.shape[1] != channels:
            clip = clip.mean(axis=1, keepdims=True).repeat(channels, axis=1)
        if length != FREE:
            clip = np.pad(clip[:length], ((0, max(length - len(clip), 0)), (0, 0)))
        time_first = 2 not in self.row_shape[: self.time_axis]
        return (clip if time_first else clip.T).reshape(self.row_shape)


def is_sound(file: IO[bytes], kinds: re.Pattern[bytes] = ANY_SOUND) -> bool:
    found = kinds.match(file.read(_SIGNATURE_BYTES))
    file.seek(0)
    return bool(found)


def decode_sound(file: IO[bytes], rate: int | None) -> tuple[Array, int]:
    """[samples, channels] in -1..1, at `rate` if one is given, and the file's own rate."""
    import soundfile

    try:
        with soundfile.SoundFile(file) as sound:
            own = sound.samplerate
            if sound.frames * sound.channels * max((rate or own) / own, 1) > MAX_ROW_VALUES:
                raise UnreadableError(f"over the limit of {MAX_ROW_VALUES:,} samples")
            clip = sound.read(dtype="float32", always_2d=True)
    except soundfile.LibsndfileError as error:
        raise UnreadableError(
            f"not WAV, FLAC, MP3 or Ogg, or damaged ({error.error_string})"
        ) from error
    if not len(clip) or not np.isfinite(clip).all():
        raise UnreadableError("it has NaN or infinity" if len(clip) else "it has no samples")
    if rate and rate != own:
        from scipy.signal import resample_poly

        ratio = Fraction(rate, own).limit_denominator(10_000)
        clip = resample_poly(clip, ratio.numerator, ratio.denominator)
    return clip, own
