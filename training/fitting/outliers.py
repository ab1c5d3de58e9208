"""Find the few rows among fresh traffic that must not set a threshold, as they may be attacks."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from ...detector.calibration import Calibration, Scored
from ...detector.tensors import Array
from .thresholds import exponential_tail

# Chosen on a CIFAR-10 ResNet-20, on other rows than those that benchmarks/live_traffic.py reports.
_FALSE_DISCOVERIES = 0.2
_BULK, _DRIFTED = (0.2, 0.6), 0.01
_TAIL_SHARE, _FEWEST_TAIL_ROWS = 0.1, 10
_BEARABLE_LOSS, _MOST_COSTLY_ROWS, _SUSPICIOUS = 0.03, 5, 0.5


def find_outliers(
    fresh: Scored, earlier: Calibration, attacks: Sequence[Scored], fpr: float
) -> Array:
    """Whether each row is one. Only a row that `earlier` flags can be.

    The tail of the earlier clean rows says how high a clean row may score.
    """
    scores, clean = earlier.comparable(fresh), earlier.scores[np.isfinite(earlier.scores)]
    chances = _chances(_without_drift(scores, clean), clean)
    flagged = earlier.flags(fresh)
    # The Benjamini-Hochberg procedure finds rows that lie far beyond the tail, however many.
    found: Array = flagged & (stats.false_discovery_control(chances) <= _FALSE_DISCOVERIES)
    attacked = earlier.comparable(Scored.join(attacks))
    rest = np.flatnonzero(~found)
    found[rest[_costly(scores[rest], chances[rest], attacked, fpr)]] = True
    return found & flagged


def _without_drift(scores: Array, clean: Array) -> Array:
    """Drift moves all the scores, and attacks only their own. So the bulks are laid together."""
    finite = scores[np.isfinite(scores)]
    if not len(finite) or stats.mannwhitneyu(finite, clean).pvalue > _DRIFTED:
        return scores
    (middle, upper), (usual_middle, usual_upper) = (np.quantile(v, _BULK) for v in (finite, clean))
    widening = max((upper - middle) / (usual_upper - usual_middle or 1), 1)
    aligned: Array = usual_middle + (scores - middle) / widening
    return aligned


def _chances(scores: Array, clean: Array) -> Array:
    """That a clean row scores as high: by their ranks or by their tail, whichever gives more."""
    tail = min(max(int(_TAIL_SHARE * len(clean)), _FEWEST_TAIL_ROWS), len(clean) - 1)
    edge, scale = exponential_tail(clean, tail)
    fitted = tail * np.exp(-np.maximum(scores - edge, 0) / scale)
    chances: Array = np.maximum(fitted, len(clean) - np.searchsorted(clean, scores)) / len(clean)
    return chances


def _costly(scores: Array, chances: Array, attacked: Array, fpr: float) -> Array:
    """The few highest rows, if they are more than expected and would let many attacks pass.

    An attack that scores just above the threshold looks like a clean row. But a threshold from a
    few hundred rows rests on two or three, so a handful of such attacks would move it far.
    """
    order = np.argsort(-scores, kind="stable")
    above, rank = int((chances <= fpr).sum()), int(fpr * (len(scores) + 1))
    if not rank or stats.binom.sf(above - 1, len(scores), fpr) > _SUSPICIOUS:
        return order[:0]
    # Each threshold that dropping more rows would give, down to the expected one.
    thresholds = scores[order[rank - 1 : above + 1]]
    if len(attacked):
        caught = (attacked > thresholds[:, None]).mean(axis=1)
        needed = int((caught < caught.max(initial=0) - _BEARABLE_LOSS).sum())
    else:
        needed = max(above - rank, 0)
    return order[: min(needed, _MOST_COSTLY_ROWS)]
