"""Harmless changes of stated sizes, under which false alarms are counted."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...detector.tensors import Array
from ...toolkit.data import benign
from ...toolkit.data.domain import Domain


@dataclass(frozen=True)
class Corruption:
    name: str
    change: Callable[[Array], Array]
    mild: bool = True
    """Within the range that `fit` teaches the heads to pass."""


def corruptions(domain: Domain, limit: float, rng: np.random.Generator) -> list[Corruption]:
    """`limit` is the most noise that `fit` took for harmless."""

    def noise(size: float) -> Corruption:
        def change(x: Array) -> Array:
            return domain.from_unit(domain.to_unit(x) + size * rng.standard_normal(x.shape))

        return Corruption(f"Noise {domain.describe(size)}", change, size <= limit)

    def each(change: Callable[..., Array], **settings: float) -> Callable[[Array], Array]:
        return partial(benign.each_row, domain=domain, change=partial(change, **settings))

    level = "Brightness" if domain.picture_axis else "Gain"
    found = [
        *(
            Corruption(f"{level} {gain - 1:+.0%}", each(benign.expose, gain=gain))
            for gain in (0.85, 1.15)
        ),
        *(noise(limit * share) for share in ((1, 2, 4, 8) if domain.sound else (0.25, 0.5, 1, 2))),
    ]
    if domain.picture_axis is None:
        return found
    return [
        Corruption("JPEG 75", each(benign.compress, quality=75)),
        Corruption("JPEG 40", each(benign.compress, quality=40), mild=False),
        Corruption("Blur 0.5 px", each(benign.blur, radius=0.5)),
        Corruption("Blur 1 px", each(benign.blur, radius=1), mild=False),
        *found,
    ]
