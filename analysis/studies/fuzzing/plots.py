"""Show some of the faults that a generator found, beside their seeds."""

import numpy as np

from ....toolkit.reports.images import picture_uri
from ..common.cache import Step
from ..common.model import StudiedModel
from ..common.result import Record
from ..common.rows import LabelledSample

_EXAMPLES = 6


def examples(classifier: StudiedModel, seeds: LabelledSample, faults: Step) -> list[Record]:
    """Evenly spaced examples. There are none if the rows are not pictures."""
    pictures = classifier.pictures(seeds.domain)
    if not pictures or not len(faults["x"]):
        return []
    some = np.unique(np.linspace(0, len(faults["x"]) - 1, _EXAMPLES).astype(int))
    own, x = seeds[faults["owners"][some]], faults["x"][some]
    before, after = (map(picture_uri, np.moveaxis(pictures.of(v), 1, -1)) for v in (own.x, x))
    rows = zip(before, after, own.y, classifier.predict(x), strict=True)
    return [dict(zip(("seed", "fault", "label", "answer"), row, strict=True)) for row in rows]
