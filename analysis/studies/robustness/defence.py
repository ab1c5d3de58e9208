"""DEEPSEC's measures of what retraining did to a model's answers on clean rows."""

import numpy as np
from scipy import special

from ....detector.tensors import Array
from ..common.result import Measures


def defence_measures(before: Array, after: Array, y: Array) -> Measures:
    """`before` and `after` are the two models' logits."""
    was, now = before.argmax(axis=1) == y, after.argmax(axis=1) == y
    rectified, sacrificed = float((now & ~was).mean()), float((was & ~now).mean())
    measures: Measures = {"CAV": rectified - sacrificed, "CRR": rectified, "CSR": sacrificed}
    if not (both := was & now).any():
        return measures | {"CCV": None, "COS": None}
    p, q = (special.softmax(logits[both].astype(float), axis=1) for logits in (before, after))
    divergence = sum(special.rel_entr(each, (p + q) / 2).sum(axis=1) for each in (p, q)) / 2
    change = np.abs(p.max(axis=1) - q.max(axis=1))
    return measures | {"CCV": float(change.mean()), "COS": float(np.mean(divergence))}
