"""What every modality provides. The defaults suit any rows of numbers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import IO, TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from ...detector.graph.picture_filter import PictureFilter
from ...detector.preprocessing.options import Preprocessing
from ...detector.preprocessing.resizing import Framing
from ...detector.tensors import Array, TensorSpec

if TYPE_CHECKING:
    from ..data.domain import Domain

Change = Callable[[Array], Array]
"""Changes a batch of rows."""
Sampler = Callable[[Callable[[IO[bytes]], Any]], Iterator[Any]]
"""Applies a function to a few readable files of a data set."""


SIGNAL_ATTACKS = frozenset({"Smoothed", "Low-resolution", "Low-frequency", "EOT"})
"""The attack families that need each value to have neighbours, as in a picture or a waveform."""


class Corruption(NamedTuple):
    """A harmless change of a stated size, under which `evaluate` counts false alarms."""

    name: str
    change: Change
    mild: bool = True
    """Whether it is within the range that `fit` teaches the heads to pass."""


class Move(NamedTuple):
    """A way to move a row's values about, which may well leave its class as it was."""

    name: str
    axes: tuple[int, ...]
    """Of a batch."""
    distance: int | None
    """How far the values are rolled along each axis. With None, their order is reversed."""

    def apply(self, x: Array) -> Array:
        if self.distance is None:
            return np.flip(x, self.axes).copy()
        return np.roll(x, -self.distance, self.axes)


class Decoder(ABC):
    """Turns the files of one data set into a model's rows.

    It may look at a few of the files, to fill in what `preprocessing` leaves open.
    """

    def __init__(self, spec: TensorSpec, preprocessing: Preprocessing, sample: Sampler) -> None:
        self.spec, self.preprocessing, self.sample = spec, preprocessing, sample
        self.cautions: list[str] = []

    @property
    def resizes(self) -> bool:
        """Whether the rows are resized, which clients may do in other ways."""
        return False

    @abstractmethod
    def decode(self, file: IO[bytes], framing: Framing) -> Array:
        """One row, before `levels`. Raises `UnreadableError`."""

    @abstractmethod
    def levels(self, raw: Array) -> Array:
        """Scale a batch of decoded rows to the model's values."""

    @abstractmethod
    def describe(self) -> str:
        """How the files are read, for the report."""


class RowView(ABC):
    """Shows a model's rows in one standard layout, and describes them by their own values.

    A batch in that layout is called views. It is [n, samples] if `is_sound`, and otherwise
    [n, channels, height, width] in 0..1. The scan clears only pictures and sound.
    """

    is_picture: ClassVar[bool] = False
    is_sound: ClassVar[bool] = False

    @abstractmethod
    def of(self, x: Array) -> Array:
        """The views of a batch of the model's own rows."""

    @abstractmethod
    def to_rows(self, views: Array, like: Array) -> Array:
        """The rows that have these views, with the shape and dtype of the rows `like`."""

    @abstractmethod
    def marks(self, views: Array) -> list[Array]:
        """Blocks of [n, features] that a trigger tends to change, with the finest last.

        They show a trigger even if the model has learnt it only poorly.
        """

    @abstractmethod
    def content(self, views: Array) -> Array:
        """[n, features] that tell one row from another, and that a trigger changes little."""

    def as_pictures(self, views: Array) -> Array:
        """[n, channels, height, width] in 0..1, to show on a page."""
        return views

    def coloured(self, picture: Array, *, bgr: bool) -> Array:
        """One of those pictures as [height, width, channels], with red first."""
        return np.moveaxis(picture[::-1] if bgr and len(picture) == 3 else picture, 0, 2)


class Modality(ABC):
    """A kind of row. Its methods take and give rows in unit space, where values span 0..1."""

    suffixes: ClassVar[tuple[str, ...]] = ()
    """Of the files that `decoder` reads."""
    decoder: ClassVar[type[Decoder]]
    own_attacks: ClassVar[frozenset[str]] = frozenset()
    """The attack families that suit this modality, of those that do not suit every kind of row."""
    noise_steps: ClassVar[tuple[float, ...]] = (0.25, 0.5, 1, 2)
    """The sizes of noise that `evaluate` tries, as multiples of `noise_limit`."""
    heavy_noise: ClassVar[float] = 0
    """Noise up to this is harmless too, though it may well change the model's answer."""
    one_range: ClassVar[bool] = False
    """Whether all of a row's values share one range, and not each channel or column its own."""
    channel_axis: int | None = None
    """Where a batch has its colour channels, if it has any."""

    @classmethod
    @abstractmethod
    def recognise(cls, x: Array, *, decoded: bool) -> Self | None:
        """The modality, if this batch of the model's own values is of its kind.

        `decoded` says that the rows came from this modality's files or raw integers.
        """

    @abstractmethod
    def view(self, domain: "Domain", row_shape: tuple[int, ...]) -> RowView:
        """How the scan and the studies see rows of this shape."""

    def spatial_axes(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """The axes of a batch of this shape along which neighbouring values are alike."""
        return ()

    def moves(self, shape: tuple[int, ...]) -> list[Move]:
        """Those under which a second opinion may see a batch of this shape."""
        return []

    def noise_limit(self, scale: float) -> float:
        """The most noise that is harmless. `scale` is the noise that begins to move the model."""
        return min(scale / 2, 8 / 255)

    def retouch(self, unit: Array, rng: np.random.Generator) -> Array:
        """Change each row at random in a harmless way, other than by noise."""
        gains = rng.uniform(0.8, 1.2, (len(unit),) + (1,) * (unit.ndim - 1))
        return self.amplify(unit, gains)

    def amplify(self, unit: Array, gain: Array | float) -> Array:
        """Scale rows about their middle, which for sound is silence."""
        middle = np.median(unit)
        return np.asarray(middle + gain * (unit - middle))

    def lossy_changes(self, strength: float) -> dict[str, Change]:
        """What an attack may go through on its way to the model as a file, by attack family.

        `strength` is 1 for the usual loss.
        """
        return {}

    def corruptions(self) -> list[Corruption]:
        """Those other than noise."""
        return self.gain_corruptions("Gain")

    def gain_corruptions(self, name: str) -> list[Corruption]:
        def scaled(gain: float) -> Corruption:
            return Corruption(f"{name} {gain - 1:+.0%}", lambda unit: self.amplify(unit, gain))

        return [scaled(0.85), scaled(1.15)]

    def fit_filter(
        self,
        x: Array,
        gradients: Callable[[], Array],
        logits_of: Change,
        domain: "Domain",
        scale: float,
        rng: np.random.Generator,
    ) -> PictureFilter | None:
        """A filter that perturbs rows like `x` better than noise of this `scale` does alone."""
        return None

    def draw(self, after: Array, before: Array | None, *, bgr: bool) -> list[str]:
        """Images, as data URIs, of one row and of how it differs from `before`."""
        from ..reports.images import trace_uri  # Matplotlib is slow to import.

        return [trace_uri(after, before)]
