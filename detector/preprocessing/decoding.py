"""Turn single files into rows, with the preprocessing that a bundle stores."""

import errno
import io
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import prod
from pathlib import Path
from typing import IO

import numpy as np

from ..bundle.contents import Bundle
from ..errors import InputError, OutOfMemoryError, UnreadableError
from ..tensors import FREE, Array
from .image_files import IMAGE_FORMATS, decode_image
from .levels import to_levels
from .options import MAX_ROW_VALUES, Preprocessing
from .pictures import PictureForm
from .resizing import Framing
from .sound import ANY_SOUND, PLAIN_SOUND, SoundForm, decode_sound, is_sound

_PLAIN_IMAGES = ("JPEG", "PNG")
_UNIT_SLACK = 0.25


class FileDecoder:
    """Reads a picture or a sound as `nccr check` does. Threads may share it."""

    def __init__(self, bundle: Bundle, *, plain: bool = False) -> None:
        """With `plain` it takes only JPEG, PNG, WAV and FLAC, as files from strangers should be."""
        self._bundle, self._image_formats = bundle, _PLAIN_IMAGES if plain else IMAGE_FORMATS
        self._sounds = PLAIN_SOUND if plain else ANY_SOUND
        self._spec = bundle.probe.model_spec.input
        self._options = Preprocessing.from_json(bundle.preprocessing)

    def rows(self, files: Sequence[str | os.PathLike[str] | bytes]) -> Array:
        return self.joined([self.row(file, number) for number, file in enumerate(files)])

    def row(self, given: str | os.PathLike[str] | bytes, number: int) -> Array:
        """A batch of one row, with its rows first. Messages call bytes by their `number`."""
        name = f"file {number}" if isinstance(given, bytes) else os.fspath(given)
        try:
            with (
                reading(name),
                io.BytesIO(given) if isinstance(given, bytes) else Path(given).open("rb") as file,
            ):
                return self._sound(file) if is_sound(file, self._sounds) else self._picture(file)
        except UnreadableError as error:
            raise InputError(f"cannot read {name}: {error}") from error

    def joined(self, rows: Sequence[Array]) -> Array:
        """The rows as one input of the model. Padding them to one size would change the answers."""
        if len({row.shape for row in rows}) > 1:
            raise InputError(
                "the model leaves the size open and the files differ in size; give one at a time"
            )
        if self._spec.axis is None and len(rows) > 1:
            raise InputError("the model takes one row at a time, so give one file")
        return self._spec.from_rows(np.concatenate(rows))

    def _picture(self, file: IO[bytes]) -> Array:
        spec, options = self._spec, self._options
        if options.sample_rate:
            kinds = "WAV or FLAC" if self._sounds is PLAIN_SOUND else "WAV, FLAC, MP3 or Ogg"
            raise UnreadableError(f"the model takes sound, and this is not {kinds}")
        if (form := PictureForm.of(spec, options.size)) is None:
            raise InputError(f"the model takes {spec.shape_text}, and no pictures; give arrays")
        require_known_levels(self._bundle)
        image = decode_image(file, self._image_formats)
        if FREE in form.size:
            own = zip(image.size[::-1], form.size, strict=True)
            height, width = (found if wanted == FREE else wanted for found, wanted in own)
            form = PictureForm(form.channels, (height, width), form.axis)
            if prod(form.row_shape) > MAX_ROW_VALUES:
                raise UnreadableError(
                    f"it has over {MAX_ROW_VALUES:,} values, and the bundle names no size to "
                    "scale it to; scale it down, or fit again with --size"
                )
        pixels = form.pixels(image, Framing.of(options))
        return to_levels(options, pixels[None], 255, spec.dtype, form.axis)

    def _sound(self, file: IO[bytes]) -> Array:
        spec, options = self._spec, self._options
        if (form := SoundForm.of(spec, options.size)) is None:
            raise InputError(f"the model takes {spec.shape_text}, and no sound files; give arrays")
        if not options.sample_rate:
            raise InputError(
                "the bundle does not know the model's sample rate; give arrays, or fit again "
                "with --sample-rate"
            )
        samples = form.samples(decode_sound(file, options.sample_rate)[0])
        return to_levels(options, samples[None], 1, spec.dtype, None, sound=True)


def require_known_levels(bundle: Bundle) -> None:
    """Pixels become values from 0 to 1, unless the bundle says otherwise. That may not suit it."""
    spec, gate = bundle.probe.model_spec.input, bundle.scorer.gate
    if "float" not in spec.dtype or Preprocessing.from_json(bundle.preprocessing).sets_levels:
        return
    if gate.fitted_low < -_UNIT_SLACK or gate.fitted_high > 1 + _UNIT_SLACK:
        raise InputError(
            f"the bundle was fitted on values from {gate.fitted_low:.4g} to "
            f"{gate.fitted_high:.4g}, and does not know how pixels become those; give "
            f"{spec.dtype} arrays, or fit again with --scale, --mean and --std"
        )


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turn a decoder's failure into `UnreadableError`. They raise nearly anything on damage."""
    try:
        yield
    except (InputError, UnreadableError, ImportError):
        raise
    except Exception as error:
        if _is_lack_of_memory(error):
            raise OutOfMemoryError(
                f"memory ran out while reading {name}; give nccr more, or scale the files down"
            ) from error
        reason = getattr(error, "strerror", None) or f"damaged or cut short ({error})"
        raise UnreadableError(reason) from error


def _is_lack_of_memory(error: Exception) -> bool:
    """Pillow's decoders say so only in words."""
    if isinstance(error, OSError) and error.errno:
        return error.errno == errno.ENOMEM
    return isinstance(error, MemoryError) or "out of memory" in str(error).lower()
