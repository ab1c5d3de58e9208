"""Show the set's pictures to a frozen encoder, which cannot have learnt the poison."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import isqrt

import numpy as np
from onnx import helper
from PIL import Image

from ....detector.errors import InputError
from ....detector.preprocessing.pictures import unit_image
from ....detector.runtime.options import RuntimeOptions
from ....detector.runtime.session import GraphError, Session
from ....detector.tensors import Array
from ....toolkit.data.dataset import Dataset
from ....toolkit.encoders import dinov2
from ....toolkit.encoders.encoder import MEAN, PHOTOGRAPH_SIDE, STD, Encoder
from ....toolkit.modalities.base import RowView
from ....toolkit.options import NO_ENCODER

LEAST_SIDE = 32
"""Smaller pictures are digits or the like, and get the encoder only if it is asked for."""

_WHOLE_SIDE = 7 * dinov2.PATCH
"""The size of the small crops that DINOv2 was trained on. A head on it is 91% accurate on
CIFAR-10, against 80% at 84 px and 90% at 126."""
_PATCH_SIDE, _SMALL_PATCH_SIDE, _PATCH_LAYERS = 16 * dinov2.PATCH, 8 * dinov2.PATCH, 8
"""On flowers, layers 6 to 9 told a sticker best. At layer 3 it stood out half as far or less."""
_BATCH = 8


def pictures_of(data: Dataset, view: RowView, rows: Array) -> Iterator[Image.Image]:
    """Rows that have been read before, in RGB. Files and 8-bit arrays keep their own size."""
    for row in rows[:, None]:
        if not (picture := data.original(int(row[0]))):
            unit = view.coloured(view.of(data.sample(row).x)[0], bgr=data.preprocessing.bgr)
            picture = unit_image(unit).convert("RGB")
        yield picture


@dataclass(frozen=True)
class Encoding:
    """The encoder that a scan uses, or why it has none."""

    whole: Encoder | None = None
    """It says what a picture shows."""
    side: int = 0
    """The shorter side of the set's typical picture."""
    eight_bit: bool = False
    problem: str = ""
    """Why the default encoder could not be had."""

    @property
    def of_photographs(self) -> bool:
        return self.side >= PHOTOGRAPH_SIDE

    def caution(self) -> str:
        return (
            "The scan has no encoder, so it misses stickers that move, colour filters and most "
            "warps. Give an encoder's file with --encoder, or accept that with --encoder none. "
            f"The cause: {self.problem}."
        )

    def session(self, runtime: RuntimeOptions) -> "EncoderSession | None":
        return EncoderSession(self.whole, runtime) if self.whole else None

    def for_patches(self) -> Encoder:
        """The encoder that describes each part of a picture."""
        assert self.whole
        if self.whole.name != dinov2.NAME:
            return self.whole
        side = _PATCH_SIDE if self.of_photographs else _SMALL_PATCH_SIDE
        graph = dinov2.dinov2_patches(side, _PATCH_LAYERS, eight_bit=self.eight_bit)
        return Encoder(dinov2.NAME, graph, (side, side))


def named_encoder(asked: str | None, *, on_gpu: bool) -> Encoder | None:
    """`asked` is the option `--encoder`. Eight bits are faster only on a CPU."""
    if asked is None or asked == NO_ENCODER:
        return None
    return Encoder.named(asked, _WHOLE_SIDE, eight_bit=not on_gpu)


def choose_encoding(
    named: Encoder | None, data: Dataset, view: RowView, few: Array, *, wanted: bool, on_gpu: bool
) -> Encoding:
    """The encoder that the user `named`, or else the default if one is `wanted`.

    `few` are some readable rows.
    """
    if not view.is_picture:
        if named:
            raise InputError("--encoder is for pictures, and these rows are not; leave it out")
        return Encoding()
    side = int(np.median([min(picture.size) for picture in pictures_of(data, view, few)]))
    if not (named or (wanted and side >= LEAST_SIDE)):
        return Encoding(side=side)
    try:
        return Encoding(named or named_encoder(dinov2.NAME, on_gpu=on_gpu), side, not on_gpu)
    except dinov2.EncoderUnavailableError as error:
        return Encoding(side=side, problem=str(error))


class EncoderSession:
    """Runs an encoder on pictures of any size."""

    def __init__(self, encoder: Encoder, runtime: RuntimeOptions) -> None:
        self._encoder, graph = encoder, encoder.graph.graph
        self._input, self._output = graph.input[0], graph.output[0].name
        serialised = encoder.graph.SerializeToString()
        self._session, self.digest = (
            Session(serialised, runtime),
            hashlib.sha256(serialised).digest(),
        )

    def embed(self, pictures: Iterator[Image.Image]) -> Array:
        """[pictures, features]: one vector for each."""
        small = [self._resized(picture) for picture in pictures]
        parts = (small[start : start + _BATCH] for start in range(0, len(small), _BATCH))
        return np.concatenate([self.patches(part).mean(axis=1) for part in parts])

    def patches(self, pictures: Sequence[Image.Image]) -> Array:
        """[pictures, cells, features], for the cells of a square grid in reading order.

        The grid has one cell if the encoder gives only a vector.
        """
        x = np.stack([np.asarray(self._resized(picture)) for picture in pictures])
        dtype = helper.tensor_dtype_to_np_dtype(self._input.type.tensor_type.elem_type)
        x = np.ascontiguousarray(((x / 255 - MEAN) / STD).transpose(0, 3, 1, 2), dtype)
        problem = f"the encoder {self._encoder.name} cannot run on these pictures"
        try:
            (features,) = self._session.run({self._input.name: x}, [self._output])
        except GraphError as error:
            raise InputError(f"{problem} ({error})") from error
        if features.shape[:1] != (len(x),) or not np.isfinite(features).all():
            raise InputError(f"{problem} (it must give finite features for each)")
        if features.ndim == 4 and features.shape[2] == features.shape[3]:
            features = features.reshape(*features.shape[:2], -1).transpose(0, 2, 1)
        elif features.ndim != 3:
            features = features.reshape(len(x), 1, -1)
        # A transformer's class and register tokens come before those of its patches.
        return features[:, -(isqrt(features.shape[1]) ** 2) :].astype(np.float32)

    def _resized(self, picture: Image.Image) -> Image.Image:
        return picture.resize(self._encoder.size[::-1], Image.Resampling.BICUBIC)
