"""Give a model image or sound files as rows."""

import errno
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import IO, TypeVar

from ...detector.errors import InputError, OutOfMemoryError, UnreadableError
from ...detector.preprocessing.image_files import decode_image
from ...detector.preprocessing.pictures import PictureForm
from ...detector.preprocessing.preprocessing import Preprocessing
from ...detector.preprocessing.resizing import Framing
from ...detector.preprocessing.sound import SoundForm, decode_sound
from ...detector.tensors import FREE, Array, TensorSpec
from .readers.folders import SOUND_SUFFIXES
from .readers.sources import FileSource

_FILES_TO_SAMPLE = 32
_T = TypeVar("_T")


class FileRows:
    """`preprocessing` gains the size or sample rate, where that had to come from the files."""

    def __init__(self, source: FileSource, spec: TensorSpec, preprocessing: Preprocessing) -> None:
        self._source, self._spec, self.preprocessing = source, spec, preprocessing
        self.cautions: list[str] = []
        self.is_sound = holds_sound(source)
        self.is_pixels = not self.is_sound
        self._form = self._sound_form() if self.is_sound else self._picture_form()

    def __len__(self) -> int:
        return len(self._source.names)

    def name(self, row: int) -> str:
        return self._source.names[row]

    @cached_property
    def resizes(self) -> bool:
        form = self._form
        if not isinstance(form, PictureForm):
            return False
        sizes = sampled(self._source, lambda file: decode_image(file).size[::-1])
        return self.preprocessing.framing.crop < 1 or any(size != form.size for size in sizes)

    def describe(self) -> str:
        form, preprocessing = self._form, self.preprocessing
        levels = preprocessing.describe(self._spec.dtype, sound=self.is_sound)
        if isinstance(form, PictureForm):
            framing = preprocessing.framing if self.resizes else None
            return f"{form.describe(framing, bgr=preprocessing.bgr)} {levels}"
        length = form.row_shape[form.time_axis]
        clips = "clips of any length" if length == FREE else f"{length:,} samples"
        return f"{clips} at {preprocessing.sample_rate} Hz {levels}"

    def read(self, row: int, framing: Framing) -> Array:
        """A batch of one row. Raises `UnreadableError`."""
        form, preprocessing, dtype = self._form, self.preprocessing, self._spec.dtype
        if isinstance(form, PictureForm):
            pixels = _decode(
                self._source, row, lambda file: form.pixels(decode_image(file), framing)
            )
            return preprocessing.levels(pixels[None], 255, dtype, form.axis)
        clip, _ = _decode(
            self._source, row, lambda file: decode_sound(file, preprocessing.sample_rate)
        )
        return preprocessing.levels(form.samples(clip)[None], 1, dtype, None, sound=True)

    def _picture_form(self) -> PictureForm:
        form = PictureForm.of(self._spec, self.preprocessing.size)
        if form is None:
            raise InputError(
                f"the model takes {self._spec.shape_text}, which is not the shape of a picture; "
                "give arrays, or --size if it takes flattened grey pixels"
            )
        if FREE not in form.size:
            return form
        sizes = set(sampled(self._source, lambda file: decode_image(file).size[::-1]))
        if len(sizes) > 1:
            raise InputError(
                "the model leaves the size open and the images differ in size; "
                "give the size that it was trained on, such as --size 224"
            )
        own = next(iter(sizes), (1, 1))
        height, width = (a if b == FREE else b for a, b in zip(own, form.size, strict=True))
        self.preprocessing = replace(self.preprocessing, size=(height, width))
        return replace(form, size=(height, width))

    def _sound_form(self) -> SoundForm:
        form = SoundForm.of(self._spec, self.preprocessing.size)
        if form is None:
            raise InputError(
                f"the model takes {self._spec.shape_text}, which is not the shape of a waveform; "
                "give arrays of its features, or export it with its front end"
            )
        if self.preprocessing.sample_rate is None:
            rates = Counter(sampled(self._source, lambda file: decode_sound(file, None)[1]))
            rate = rates.most_common(1)[0][0] if rates else None
            self.preprocessing = replace(self.preprocessing, sample_rate=rate)
            self.cautions.append(
                f"The model's sample rate was taken to be {rate} Hz, the files' commonest. "
                "If it is another, give --sample-rate."
            )
        return form


def holds_sound(source: FileSource) -> bool:
    sounds = sum(name.lower().endswith(SOUND_SUFFIXES) for name in source.names)
    return 2 * sounds > len(source.names)


def sampled(source: FileSource, measure: Callable[[IO[bytes]], _T]) -> Iterator[_T]:
    """Over a few readable files, spread through the data."""

    def readable() -> Iterator[_T]:
        step = max(len(source.names) // _FILES_TO_SAMPLE, 1)
        for row in sorted(range(len(source.names)), key=lambda number: number % step):
            try:
                yield _decode(source, row, measure)
            except UnreadableError:
                continue

    return islice(readable(), _FILES_TO_SAMPLE)


def _decode(source: FileSource, row: int, decode: Callable[[IO[bytes]], _T]) -> _T:
    try:
        with source.open(source.names[row]) as file:
            return decode(file)
    except (UnreadableError, ImportError):
        raise
    except Exception as error:  # Decoders raise nearly anything on a damaged file.
        if _is_lack_of_memory(error):
            raise OutOfMemoryError(
                f"memory ran out while reading {source.names[row]}; "
                "give nccr more, or scale the files down"
            ) from error
        reason = getattr(error, "strerror", None) or f"damaged or cut short ({error})"
        raise UnreadableError(reason) from error


def _is_lack_of_memory(error: Exception) -> bool:
    """Pillow's decoders say so only in words."""
    if isinstance(error, OSError) and error.errno:
        return error.errno == errno.ENOMEM
    return isinstance(error, MemoryError) or "out of memory" in str(error).lower()
