"""The options of `review`."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...detector.options import Options, option, whole
from ...toolkit.options import classes_option


@dataclass(frozen=True, kw_only=True)
class ReviewOptions(Options):
    port: int = option(0, whole(0, 65535), "The page's port on 127.0.0.1; 0 takes a free one.")
    classes: Sequence[str] = classes_option(" [default: as at fit]")
