"""The area under the ROC curve, and how sure it is."""

from math import sqrt
from typing import Any

import numpy as np
from scipy import optimize, stats

from ..detector.tensors import Array

_Z = float(stats.norm.ppf(0.975))


def auroc(clean: Array, attacked: Array) -> float:
    """The chance that an attacked row outscores a clean one. Ties count half."""
    ranked = np.sort(clean)
    below = np.searchsorted(ranked, attacked, "left") + np.searchsorted(ranked, attacked, "right")
    return float(below.mean() / 2 / len(clean))


def auroc_report(clean: Array, attacked: Array) -> dict[str, Any] | None:
    """With a 95% score interval on Hanley and McNeil's variance.

    The usual intervals shrink to nothing when a few attacked rows all outscore the clean ones.
    """
    if not len(attacked):
        return None
    value, m, n = auroc(clean, attacked), len(clean), len(attacked)

    def beyond(area: float) -> float:
        pairs = 1 + (n - 1) * (1 - area) / (2 - area) + (m - 1) * area / (1 + area)
        return abs(area - value) - _Z * sqrt(area * (1 - area) * pairs / (m * n))

    inside = min(max(value, 1e-12), 1 - 1e-12)
    ends = [optimize.brentq(beyond, inside, end) if beyond(end) > 0 else end for end in (0.0, 1.0)]
    return {"value": value, "interval": ends}


def margins(logits: Array) -> Array:
    """[rows]: how far each row's top logit leads the next."""
    runner_up, top = np.sort(logits, axis=1)[:, -2:].T
    return np.asarray(top - runner_up)
