"""The `stamp` test: a cluster looks like its class but for one exact mark.

That is clean-label poison, which keeps its true label and which the model may not have learnt.
"""

import numpy as np

from .. import tuning
from .candidate import Candidate
from .evidence import NO_EVIDENCE, PoisonEvidence
from .lookalikes import mixing
from .patterns import mean_detail, shared_detail

_ACCOUNT = "They carry a mark that lies {:.1f} deviations from all other rows."


def picture_stamp(cluster: Candidate) -> PoisonEvidence:
    distance = cluster.mark_distance
    if (distinct := 1 + (distance - tuning.STAMP_DISTANCE) / 2) < tuning.HOPELESS:
        return NO_EVIDENCE
    pictures, rest = cluster.views, cluster.read(cluster.rest)
    # A style of handwriting may lie as far out as a stamp, but its strokes are not the very same.
    exact = max(
        shared_detail(mean_detail(rest), pictures) / tuning.STAMP_SHARED_DETAIL,
        distance / tuning.STAMP_EXACT_DISTANCE,
    )
    count, mark = min(len(pictures), len(rest)), pictures.mean(axis=0) - rest.mean(axis=0)
    unmarked = np.clip(pictures[:count] - mark, 0, 1)
    mixed = mixing(cluster.appearance(unmarked), cluster.appearance(rest[:count]))
    error = np.sqrt(0.25 / count)  # The standard error of a share of about a half.
    return PoisonEvidence(
        "stamp",
        float(min(distinct, exact, (mixed - error) / tuning.STAMP_MIXING)),
        f"{_ACCOUNT.format(distance)} Without it, they look like the rest of the class.",
    )


def sound_stamp(cluster: Candidate) -> PoisonEvidence:
    """A microphone may leave as plain a mark as poison does, so this never confirms."""
    only_a_doubt = (tuning.DOUBTFUL + tuning.CONFIRMED) / 2
    strength = min(cluster.mark_distance / tuning.STAMP_SOUND_DISTANCE, only_a_doubt)
    return PoisonEvidence("stamp", strength, _ACCOUNT.format(cluster.mark_distance))
