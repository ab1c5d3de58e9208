"""How each kind of row is shown and compared."""

from ....detector.bundle.contents import Bundle
from ....detector.tensors import Array
from ....toolkit.modalities import Sound
from .base import Display
from .pictures import PictureDisplay
from .sound import SoundDisplay
from .tables import TableDisplay


def display_of(bundle: Bundle, first: Array) -> Display:
    """`first` is a batch of real rows, since a bundle that was fitted on arrays does not say."""
    if bundle.table:
        return TableDisplay(bundle.table)
    is_samples = first.dtype.name == "int16" and first[0].squeeze().ndim == 1
    if Sound.recognise(first, decoded=is_samples or "sample_rate" in bundle.preprocessing):
        return SoundDisplay(bundle)
    return PictureDisplay.of(bundle)
