"""Give a model image or sound files as rows."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import IO, TypeVar

from PIL import Image

from ...detector.errors import UnreadableError
from ...detector.preprocessing.decoding import reading
from ...detector.preprocessing.image_files import decode_image
from ...detector.preprocessing.options import Preprocessing
from ...detector.preprocessing.resizing import Framing
from ...detector.tensors import Array, TensorSpec
from .readers.sources import FileSource
from .row_cache import RowCache

_FILES_TO_SAMPLE = 32

_T = TypeVar("_T")


class FileRows:
    """Rows that are decoded from files, by the decoder of the files' modality."""

    def __init__(self, source: FileSource, spec: TensorSpec, preprocessing: Preprocessing) -> None:
        self._source, self.modality = source, source.modality
        self._decoder = self.modality.decoder(spec, preprocessing, partial(sampled, source))
        self.preprocessing, self.cautions = self._decoder.preprocessing, self._decoder.cautions
        self.describe = self._decoder.describe
        self.cache: RowCache | None = None

    def __len__(self) -> int:
        return len(self._source.names)

    def name(self, row: int) -> str:
        return self._source.names[row]

    @property
    def resizes(self) -> bool:
        return self._decoder.resizes

    def original(self, row: int) -> Image.Image:
        """An image file at its own size. Raises `UnreadableError`."""
        return _decode(self._source, row, lambda file: decode_image(file).convert("RGB"))

    def read(self, row: int, framing: Framing) -> Array:
        """A batch of one row. Raises `UnreadableError`."""
        decode = partial(
            _decode, self._source, row, lambda file: self._decoder.decode(file, framing)
        )
        raw = self.cache.get((row, framing), decode) if self.cache else decode()
        return self._decoder.levels(raw[None])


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
    name = source.names[row]
    with reading(name), source.open(name) as file:
        return decode(file)
