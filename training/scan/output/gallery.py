"""The page's pictures: some rows, and an estimate of the trigger."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ....detector.tensors import Array
from ....toolkit.reports.images import picture_uri
from ..confirmation.patterns import TriggerEstimate
from ..labels.stickers import Box
from ..probed_set import ProbedSet

_MOST_ROWS, _MOST_VALUES = 512, 2**24
_PHOTOGRAPH_SIDE = 240


def thumbnails(
    probed: ProbedSet, rows: Array, places: Mapping[int, Box] | None = None
) -> list[dict[str, Any]]:
    """A name and a picture for each row, and the box around its mark if `places` has one."""
    return [
        {
            "name": probed.data.name(row),
            "uri": _thumbnail(probed, row),
            "box": (places or {}).get(row),
        }
        for row in rows.tolist()
    ]


def trigger(probed: ProbedSet, suspects: Array, ordinary: Array) -> list[dict[str, str]]:
    """Three views of how the suspects differ from ordinary rows. Both are in random order."""
    most = min(max(_MOST_VALUES // probed.row_values, 16), _MOST_ROWS)
    suspects, ordinary = suspects[:most], ordinary[:most]
    both = _pictures(probed, np.concatenate([suspects, ordinary]))
    own = both[: len(suspects)]
    pattern = TriggerEstimate.between(both[len(suspects) :], own)
    # A clip that is merely louder would differ everywhere, so the overall level is taken away.
    shift = pattern.shift - np.median(pattern.shift) * probed.view.is_sound
    steady = (np.abs(shift) / (own.std(axis=0) + 0.05)).mean(axis=0)
    views = {
        "Their mean": _uri(probed, pattern.mean),
        "How that differs from other rows' mean": _uri(
            probed, 0.5 + shift / (2 * np.abs(shift).max() + 1e-9)
        ),
        "White where that difference is steadiest": picture_uri(
            steady[..., None] / (steady.max() + 1e-9)
        ),
    }
    return [{"name": name, "uri": uri} for name, uri in views.items()]


def _thumbnail(probed: ProbedSet, row: int) -> str:
    """A photograph is shown whole, as the encoder saw it, and sound as a spectrogram."""
    if probed.encoding.whole and (picture := probed.data.original(row)):
        picture.thumbnail((_PHOTOGRAPH_SIDE, _PHOTOGRAPH_SIDE))
        return picture_uri(np.asarray(picture) / 255, _PHOTOGRAPH_SIDE)
    return _uri(probed, _pictures(probed, np.array([row]))[0])


def _pictures(probed: ProbedSet, rows: Array) -> Array:
    """[n, channels, height, width] in 0..1."""
    return probed.view.as_pictures(probed.view.of(probed.data.sample(rows).x))


def _uri(probed: ProbedSet, picture: Array) -> str:
    return picture_uri(probed.view.coloured(picture, bgr=probed.data.preprocessing.bgr))
