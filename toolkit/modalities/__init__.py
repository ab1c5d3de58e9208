"""What nccr knows about each kind of row. Each package here defines one `Modality`."""

from collections.abc import Sequence

from ...detector.tensors import Array
from .arrays import Arrays
from .base import Modality
from .pictures import Pictures
from .sound import Sound
from .tables import Tables

__all__ = [
    "MODALITIES",
    "Arrays",
    "Modality",
    "Pictures",
    "Sound",
    "Tables",
    "modality_of",
    "modality_of_files",
    "unsuited_attacks",
]

MODALITIES: tuple[type[Modality], ...] = (Pictures, Sound, Tables, Arrays)
"""In the order in which they are asked to recognise an array. Arrays take whatever is left."""


def modality_of(x: Array, origin: type[Modality] | None = None) -> Modality:
    """The modality of a batch of rows. `origin` is the one that decoded them, if any did."""
    found = origin.recognise(x, decoded=True) if origin else None
    if origin and not found:  # Flattened pixels, however few, are no table.
        return Arrays()
    return found or next(filter(None, (kind.recognise(x, decoded=False) for kind in MODALITIES)))


def modality_of_files(names: Sequence[str]) -> type[Modality]:
    """The modality that most of these files belong to, by their suffixes."""
    return max(MODALITIES, key=lambda kind: sum(n.lower().endswith(kind.suffixes) for n in names))


def unsuited_attacks(modality: Modality) -> set[str]:
    """The attack families that belong only to other modalities."""
    return set[str]().union(*(kind.own_attacks for kind in MODALITIES)) - modality.own_attacks
